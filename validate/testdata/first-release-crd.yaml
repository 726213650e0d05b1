# Written by PatchCRD of the first release. Do not generate it again.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: example.com
  names:
    kind: Probe
    plural: probes
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              block:
                maxLength: 49
                type: string
                x-kubernetes-validations:
                - message: must be a CIDR block, such as 10.0.0.0/8 or fd00::/64,
                    with no bits set beyond its length
                  rule: size(self) <= 49 && (isCIDR(self) && cidr(self) == cidr(self).masked())
              notes:
                additionalProperties:
                  maxLength: 80
                  type: string
                maxProperties: 4
                type: object
                x-kubernetes-validations:
                - message: each key must have at most 64 characters
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() || self.all(x, size(x) <= 64)
                - message: each key must have at most 64 characters
                  rule: self == oldSelf || self.all(x, size(x) <= 64 || x in oldSelf)
                - message: each key must be an RFC 3339 time, such as 2027-01-01T12:00:00Z
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() || self.all(x, x.matches('^(\\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|(\\d\\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)T([01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d(\\.\\d+)?(Z|[+-]([01]\\d|2[0-3]):[0-5]\\d)$'))
                - message: each key must be an RFC 3339 time, such as 2027-01-01T12:00:00Z
                  rule: self == oldSelf || self.all(x, x.matches('^(\\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|(\\d\\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)T([01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d(\\.\\d+)?(Z|[+-]([01]\\d|2[0-3]):[0-5]\\d)$')
                    || x in oldSelf)
              routes:
                items:
                  properties:
                    to:
                      maxLength: 49
                      type: string
                    until:
                      maxLength: 64
                      pattern: ^(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                      type: string
                  type: object
                maxItems: 4
                type: array
                x-kubernetes-validations:
                - message: each item's to must be a CIDR block, such as 10.0.0.0/8
                    or fd00::/64, with no bits set beyond its length
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() || self.all(x, !(has(x.to)) || isCIDR(x.to)
                    && cidr(x.to) == cidr(x.to).masked())
                - message: each item's to must be a CIDR block, such as 10.0.0.0/8
                    or fd00::/64, with no bits set beyond its length
                  rule: self == oldSelf || self.all(x, !(has(x.to)) || isCIDR(x.to)
                    && cidr(x.to) == cidr(x.to).masked() || oldSelf.exists(old, has(old.to)
                    && old.to == x.to))
              start:
                maxLength: 64
                pattern: ^(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                type: string
            type: object
        type: object
