apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: scheduledmachines.machines.example.com
spec:
  group: machines.example.com
  names:
    kind: ScheduledMachine
    listKind: ScheduledMachineList
    plural: scheduledmachines
    singular: scheduledmachine
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ScheduledMachine is a machine that belongs to a cluster during
          set hours.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is what the owner of a ScheduledMachine asks for.
            properties:
              bootstrapSpec:
                description: The bootstrap configuration that is created for the machine.
                properties:
                  apiVersion:
                    description: The group and version of the object.
                    maxLength: 317
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must be group/version, the group being one of bootstrap.cluster.x-k8s.io,
                        k0smotron.io, and the version a name such as v1beta1
                      rule: size(self) <= 317 && (self.matches('^(bootstrap\\.cluster\\.x-k8s\\.io/|k0smotron\\.io/)[a-z]([-a-z0-9]{0,61}[a-z0-9])?$'))
                  kind:
                    description: The kind of the object.
                    maxLength: 63
                    minLength: 1
                    type: string
                  spec:
                    description: The spec of the object, which only the provider reads.
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - apiVersion
                - kind
                type: object
              clusterName:
                description: The Cluster API cluster that the machine joins.
                maxLength: 63
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: 'must be a label value: ASCII letters, digits, ''-'', ''_''
                    and ''.'', with a letter or digit at each end'
                  rule: size(self) <= 63 && (self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))
              gracefulShutdownTimeout:
                default: 5m
                description: How long the machine has to shut down, as a Go duration.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero and up to 24h, written with
                    the units h, m, s and ms, as in 1h30m
                  rule: size(self) <= 64 && self.matches('^\\+?((0*\\d{1,5}(\\.\\d*)?|\\.\\d+)h|(0*\\d{1,7}(\\.\\d*)?|\\.\\d+)m|(0*\\d{1,9}(\\.\\d*)?|\\.\\d+)s|(0*\\d{1,12}(\\.\\d*)?|\\.\\d+)ms|(0*\\d{1,15}(\\.\\d*)?|\\.\\d+)[u\\x{b5}\\x{3bc}]s|(0*\\d{1,18}(\\.\\d*)?|\\.\\d+)ns)+$')
                    && duration(self) > duration('0s') && duration(self) <= duration('24h')
              infrastructureSpec:
                description: The infrastructure object that is created for the machine.
                properties:
                  apiVersion:
                    description: The group and version of the object.
                    maxLength: 317
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must be group/version, the group being one of infrastructure.cluster.x-k8s.io,
                        k0smotron.io, and the version a name such as v1beta1
                      rule: size(self) <= 317 && (self.matches('^(infrastructure\\.cluster\\.x-k8s\\.io/|k0smotron\\.io/)[a-z]([-a-z0-9]{0,61}[a-z0-9])?$'))
                  kind:
                    description: The kind of the object.
                    maxLength: 63
                    minLength: 1
                    type: string
                  spec:
                    description: The spec of the object, which only the provider reads.
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - apiVersion
                - kind
                type: object
              killIfCommands:
                description: The machine is removed while one of these commands runs
                  on it.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 100
                type: array
              killSwitch:
                description: Removes the machine now, whatever the schedule says.
                type: boolean
              machineTemplate:
                description: Metadata for the Machine.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations for the Machine.
                    maxProperties: 256
                    type: object
                    x-kubernetes-validations:
                    - message: each key must have at most 317 characters
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(x, size(x) <= 317)
                    - message: each key must have at most 317 characters
                      rule: self == oldSelf || self.all(x, size(x) <= 317 || x in
                        oldSelf)
                    - message: 'each key must be an annotation key: up to 63 letters,
                        digits, ''-'', ''_'' and ''.'', with a letter or digit at
                        each end, after an optional prefix such as example.com/'
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(x, x.lowerAscii().matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && !x.lowerAscii().matches('^[^/]{254}'))
                    - message: 'each key must be an annotation key: up to 63 letters,
                        digits, ''-'', ''_'' and ''.'', with a letter or digit at
                        each end, after an optional prefix such as example.com/'
                      rule: self == oldSelf || self.all(x, x.lowerAscii().matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && !x.lowerAscii().matches('^[^/]{254}') || x in oldSelf)
                    - message: each key must not start with a reserved prefix (kubernetes.io/,
                        k8s.io/, cluster.x-k8s.io/, 5spot.finos.org/); use a prefix
                        of your own
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(x, !x.lowerAscii().startsWith('kubernetes.io/')
                        && !x.lowerAscii().startsWith('k8s.io/') && !x.lowerAscii().startsWith('cluster.x-k8s.io/')
                        && !x.lowerAscii().startsWith('5spot.finos.org/'))
                    - message: each key must not start with a reserved prefix (kubernetes.io/,
                        k8s.io/, cluster.x-k8s.io/, 5spot.finos.org/); use a prefix
                        of your own
                      rule: self == oldSelf || self.all(x, !x.lowerAscii().startsWith('kubernetes.io/')
                        && !x.lowerAscii().startsWith('k8s.io/') && !x.lowerAscii().startsWith('cluster.x-k8s.io/')
                        && !x.lowerAscii().startsWith('5spot.finos.org/') || x in
                        oldSelf)
                  labels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a label value: ASCII letters, digits, ''-'',
                          ''_'' and ''.'', with a letter or digit at each end'
                        rule: size(self) <= 63 && (self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))
                    description: Labels for the Machine.
                    maxProperties: 256
                    type: object
                    x-kubernetes-validations:
                    - message: each key must have at most 317 characters
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(x, size(x) <= 317)
                    - message: each key must have at most 317 characters
                      rule: self == oldSelf || self.all(x, size(x) <= 317 || x in
                        oldSelf)
                    - message: 'each key must be a qualified name: up to 63 letters,
                        digits, ''-'', ''_'' and ''.'', with a letter or digit at
                        each end, after an optional lower-case prefix such as example.com/'
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(x, x.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && !x.matches('^[^/]{254}'))
                    - message: 'each key must be a qualified name: up to 63 letters,
                        digits, ''-'', ''_'' and ''.'', with a letter or digit at
                        each end, after an optional lower-case prefix such as example.com/'
                      rule: self == oldSelf || self.all(x, x.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && !x.matches('^[^/]{254}') || x in oldSelf)
                    - message: each key must not start with a reserved prefix (kubernetes.io/,
                        k8s.io/, cluster.x-k8s.io/, 5spot.finos.org/); use a prefix
                        of your own
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(x, !x.lowerAscii().startsWith('kubernetes.io/')
                        && !x.lowerAscii().startsWith('k8s.io/') && !x.lowerAscii().startsWith('cluster.x-k8s.io/')
                        && !x.lowerAscii().startsWith('5spot.finos.org/'))
                    - message: each key must not start with a reserved prefix (kubernetes.io/,
                        k8s.io/, cluster.x-k8s.io/, 5spot.finos.org/); use a prefix
                        of your own
                      rule: self == oldSelf || self.all(x, !x.lowerAscii().startsWith('kubernetes.io/')
                        && !x.lowerAscii().startsWith('k8s.io/') && !x.lowerAscii().startsWith('cluster.x-k8s.io/')
                        && !x.lowerAscii().startsWith('5spot.finos.org/') || x in
                        oldSelf)
                type: object
              nodeDrainTimeout:
                default: 5m
                description: How long the Node has to drain, as a Go duration.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero and up to 24h, written with
                    the units h, m, s and ms, as in 1h30m
                  rule: size(self) <= 64 && self.matches('^\\+?((0*\\d{1,5}(\\.\\d*)?|\\.\\d+)h|(0*\\d{1,7}(\\.\\d*)?|\\.\\d+)m|(0*\\d{1,9}(\\.\\d*)?|\\.\\d+)s|(0*\\d{1,12}(\\.\\d*)?|\\.\\d+)ms|(0*\\d{1,15}(\\.\\d*)?|\\.\\d+)[u\\x{b5}\\x{3bc}]s|(0*\\d{1,18}(\\.\\d*)?|\\.\\d+)ns)+$')
                    && duration(self) > duration('0s') && duration(self) <= duration('24h')
              nodeTaints:
                description: Taints for the machine's Node.
                items:
                  description: |-
                    The node this Taint is attached to has the "effect" on
                    any pod that does not tolerate the Taint.
                  properties:
                    effect:
                      description: |-
                        Required. The effect of the taint on pods
                        that do not tolerate the taint.
                        Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      minLength: 1
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      maxLength: 317
                      minLength: 1
                      type: string
                    timeAdded:
                      description: TimeAdded represents the time at which the taint
                        was added.
                      format: date-time
                      maxLength: 64
                      pattern: ^(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      maxLength: 63
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-validations:
                - message: 'each item''s key must be a qualified name: up to 63 letters,
                    digits, ''-'', ''_'' and ''.'', with a letter or digit at each
                    end, after an optional lower-case prefix such as example.com/'
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() || self.all(x, !(has(x.key)) || x.key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                    && !x.key.matches('^[^/]{254}'))
                - message: 'each item''s key must be a qualified name: up to 63 letters,
                    digits, ''-'', ''_'' and ''.'', with a letter or digit at each
                    end, after an optional lower-case prefix such as example.com/'
                  rule: self == oldSelf || self.all(x, !(has(x.key)) || x.key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                    && !x.key.matches('^[^/]{254}') || oldSelf.exists(old, has(old.key)
                    && old.key == x.key))
                - message: each item's key must not start with a reserved prefix (5spot.finos.org/,
                    kubernetes.io/, node.kubernetes.io/, node-role.kubernetes.io/);
                    use a prefix of your own
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() || self.all(x, !(has(x.key)) || !x.key.lowerAscii().startsWith('5spot.finos.org/')
                    && !x.key.lowerAscii().startsWith('kubernetes.io/') && !x.key.lowerAscii().startsWith('node.kubernetes.io/')
                    && !x.key.lowerAscii().startsWith('node-role.kubernetes.io/'))
                - message: each item's key must not start with a reserved prefix (5spot.finos.org/,
                    kubernetes.io/, node.kubernetes.io/, node-role.kubernetes.io/);
                    use a prefix of your own
                  rule: self == oldSelf || self.all(x, !(has(x.key)) || !x.key.lowerAscii().startsWith('5spot.finos.org/')
                    && !x.key.lowerAscii().startsWith('kubernetes.io/') && !x.key.lowerAscii().startsWith('node.kubernetes.io/')
                    && !x.key.lowerAscii().startsWith('node-role.kubernetes.io/')
                    || oldSelf.exists(old, has(old.key) && old.key == x.key))
                - message: 'each item''s value must be a label value: ASCII letters,
                    digits, ''-'', ''_'' and ''.'', with a letter or digit at each
                    end'
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() || self.all(x, !(has(x.value)) || x.value.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))
                - message: 'each item''s value must be a label value: ASCII letters,
                    digits, ''-'', ''_'' and ''.'', with a letter or digit at each
                    end'
                  rule: self == oldSelf || self.all(x, !(has(x.value)) || x.value.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                    || oldSelf.exists(old, has(old.value) && old.value == x.value))
              priority:
                description: Decides which controller instance gets the machine.
                format: int32
                maximum: 255
                minimum: 0
                type: integer
              schedule:
                description: When the machine is part of the cluster.
                properties:
                  cron:
                    description: A five-field cron expression.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a five-field cron expression, such as ''0
                        9 * * mon-fri'': minute 0-59, hour 0-23, day 1-31, month 1-12,
                        weekday 0-6 (Sunday is 0)'
                      rule: size(self) <= 256 && (self.lowerAscii().matches('^[ \\t]*([*?]|([0-5]?\\d)(-([0-5]?\\d))?)(/0?[1-9]\\d{0,3})?(,([*?]|([0-5]?\\d)(-([0-5]?\\d))?)(/0?[1-9]\\d{0,3})?)*[
                        \\t]+([*?]|([01]?\\d|2[0-3])(-([01]?\\d|2[0-3]))?)(/0?[1-9]\\d{0,3})?(,([*?]|([01]?\\d|2[0-3])(-([01]?\\d|2[0-3]))?)(/0?[1-9]\\d{0,3})?)*[
                        \\t]+([*?]|(0?[1-9]|[12]\\d|3[01])(-(0?[1-9]|[12]\\d|3[01]))?)(/0?[1-9]\\d{0,3})?(,([*?]|(0?[1-9]|[12]\\d|3[01])(-(0?[1-9]|[12]\\d|3[01]))?)(/0?[1-9]\\d{0,3})?)*[
                        \\t]+([*?]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/0?[1-9]\\d{0,3})?(,([*?]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/0?[1-9]\\d{0,3})?)*[
                        \\t]+([*?]|(0?[0-6]|sun|mon|tue|wed|thu|fri|sat)(-(0?[0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/0?[1-9]\\d{0,3})?(,([*?]|(0?[0-6]|sun|mon|tue|wed|thu|fri|sat)(-(0?[0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/0?[1-9]\\d{0,3})?)*[
                        \\t]*$'))
                  daysOfWeek:
                    description: Days, such as "mon-fri" or "sat,sun". A range may
                      wrap.
                    items:
                      maxLength: 128
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-validations:
                    - message: each item must be days from mon to sun in lower case,
                        as a comma list or a range, such as mon-wed,fri
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(x, x.matches('^[ \\t]*(sun|mon|tue|wed|thu|fri|sat)[
                        \\t]*(-[ \\t]*(sun|mon|tue|wed|thu|fri|sat)[ \\t]*)?(,[ \\t]*(sun|mon|tue|wed|thu|fri|sat)[
                        \\t]*(-[ \\t]*(sun|mon|tue|wed|thu|fri|sat)[ \\t]*)?)*$'))
                    - message: each item must be days from mon to sun in lower case,
                        as a comma list or a range, such as mon-wed,fri
                      rule: self == oldSelf || self.all(x, x.matches('^[ \\t]*(sun|mon|tue|wed|thu|fri|sat)[
                        \\t]*(-[ \\t]*(sun|mon|tue|wed|thu|fri|sat)[ \\t]*)?(,[ \\t]*(sun|mon|tue|wed|thu|fri|sat)[
                        \\t]*(-[ \\t]*(sun|mon|tue|wed|thu|fri|sat)[ \\t]*)?)*$')
                        || x in oldSelf)
                  enabled:
                    default: true
                    description: Whether the schedule is followed.
                    type: boolean
                  hoursOfDay:
                    description: Hours, such as "9-17" or "22-6". A range may wrap.
                    items:
                      maxLength: 128
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-validations:
                    - message: each item must be hours from 0 to 23, as a comma list
                        or a range, such as 9-12,14
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(x, x.matches('^[ \\t]*([01]?\\d|2[0-3])[
                        \\t]*(-[ \\t]*([01]?\\d|2[0-3])[ \\t]*)?(,[ \\t]*([01]?\\d|2[0-3])[
                        \\t]*(-[ \\t]*([01]?\\d|2[0-3])[ \\t]*)?)*$'))
                    - message: each item must be hours from 0 to 23, as a comma list
                        or a range, such as 9-12,14
                      rule: self == oldSelf || self.all(x, x.matches('^[ \\t]*([01]?\\d|2[0-3])[
                        \\t]*(-[ \\t]*([01]?\\d|2[0-3])[ \\t]*)?(,[ \\t]*([01]?\\d|2[0-3])[
                        \\t]*(-[ \\t]*([01]?\\d|2[0-3])[ \\t]*)?)*$') || x in oldSelf)
                  timezone:
                    default: UTC
                    description: The IANA time zone in which the schedule is read.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be an IANA time zone, such as Europe/Paris or
                        UTC
                      rule: size(self) <= 64 && (self in ['Africa/Abidjan', 'Africa/Accra',
                        'Africa/Addis_Ababa', 'Africa/Algiers', 'Africa/Asmara', 'Africa/Asmera',
                        'Africa/Bamako', 'Africa/Bangui', 'Africa/Banjul', 'Africa/Bissau',
                        'Africa/Blantyre', 'Africa/Brazzaville', 'Africa/Bujumbura',
                        'Africa/Cairo', 'Africa/Casablanca', 'Africa/Ceuta', 'Africa/Conakry',
                        'Africa/Dakar', 'Africa/Dar_es_Salaam', 'Africa/Djibouti',
                        'Africa/Douala', 'Africa/El_Aaiun', 'Africa/Freetown', 'Africa/Gaborone',
                        'Africa/Harare', 'Africa/Johannesburg', 'Africa/Juba', 'Africa/Kampala',
                        'Africa/Khartoum', 'Africa/Kigali', 'Africa/Kinshasa', 'Africa/Lagos',
                        'Africa/Libreville', 'Africa/Lome', 'Africa/Luanda', 'Africa/Lubumbashi',
                        'Africa/Lusaka', 'Africa/Malabo', 'Africa/Maputo', 'Africa/Maseru',
                        'Africa/Mbabane', 'Africa/Mogadishu', 'Africa/Monrovia', 'Africa/Nairobi',
                        'Africa/Ndjamena', 'Africa/Niamey', 'Africa/Nouakchott', 'Africa/Ouagadougou',
                        'Africa/Porto-Novo', 'Africa/Sao_Tome', 'Africa/Timbuktu',
                        'Africa/Tripoli', 'Africa/Tunis', 'Africa/Windhoek', 'America/Adak',
                        'America/Anchorage', 'America/Anguilla', 'America/Antigua',
                        'America/Araguaina', 'America/Argentina/Buenos_Aires', 'America/Argentina/Catamarca',
                        'America/Argentina/ComodRivadavia', 'America/Argentina/Cordoba',
                        'America/Argentina/Jujuy', 'America/Argentina/La_Rioja', 'America/Argentina/Mendoza',
                        'America/Argentina/Rio_Gallegos', 'America/Argentina/Salta',
                        'America/Argentina/San_Juan', 'America/Argentina/San_Luis',
                        'America/Argentina/Tucuman', 'America/Argentina/Ushuaia',
                        'America/Aruba', 'America/Asuncion', 'America/Atikokan', 'America/Atka',
                        'America/Bahia', 'America/Bahia_Banderas', 'America/Barbados',
                        'America/Belem', 'America/Belize', 'America/Blanc-Sablon',
                        'America/Boa_Vista', 'America/Bogota', 'America/Boise', 'America/Buenos_Aires',
                        'America/Cambridge_Bay', 'America/Campo_Grande', 'America/Cancun',
                        'America/Caracas', 'America/Catamarca', 'America/Cayenne',
                        'America/Cayman', 'America/Chicago', 'America/Chihuahua',
                        'America/Ciudad_Juarez', 'America/Coral_Harbour', 'America/Cordoba',
                        'America/Costa_Rica', 'America/Coyhaique', 'America/Creston',
                        'America/Cuiaba', 'America/Curacao', 'America/Danmarkshavn',
                        'America/Dawson', 'America/Dawson_Creek', 'America/Denver',
                        'America/Detroit', 'America/Dominica', 'America/Edmonton',
                        'America/Eirunepe', 'America/El_Salvador', 'America/Ensenada',
                        'America/Fort_Nelson', 'America/Fort_Wayne', 'America/Fortaleza',
                        'America/Glace_Bay', 'America/Godthab', 'America/Goose_Bay',
                        'America/Grand_Turk', 'America/Grenada', 'America/Guadeloupe',
                        'America/Guatemala', 'America/Guayaquil', 'America/Guyana',
                        'America/Halifax', 'America/Havana', 'America/Hermosillo',
                        'America/Indiana/Indianapolis', 'America/Indiana/Knox', 'America/Indiana/Marengo',
                        'America/Indiana/Petersburg', 'America/Indiana/Tell_City',
                        'America/Indiana/Vevay', 'America/Indiana/Vincennes', 'America/Indiana/Winamac',
                        'America/Indianapolis', 'America/Inuvik', 'America/Iqaluit',
                        'America/Jamaica', 'America/Jujuy', 'America/Juneau', 'America/Kentucky/Louisville',
                        'America/Kentucky/Monticello', 'America/Knox_IN', 'America/Kralendijk',
                        'America/La_Paz', 'America/Lima', 'America/Los_Angeles', 'America/Louisville',
                        'America/Lower_Princes', 'America/Maceio', 'America/Managua',
                        'America/Manaus', 'America/Marigot', 'America/Martinique',
                        'America/Matamoros', 'America/Mazatlan', 'America/Mendoza',
                        'America/Menominee', 'America/Merida', 'America/Metlakatla',
                        'America/Mexico_City', 'America/Miquelon', 'America/Moncton',
                        'America/Monterrey', 'America/Montevideo', 'America/Montreal',
                        'America/Montserrat', 'America/Nassau', 'America/New_York',
                        'America/Nipigon', 'America/Nome', 'America/Noronha', 'America/North_Dakota/Beulah',
                        'America/North_Dakota/Center', 'America/North_Dakota/New_Salem',
                        'America/Nuuk', 'America/Ojinaga', 'America/Panama', 'America/Pangnirtung',
                        'America/Paramaribo', 'America/Phoenix', 'America/Port-au-Prince',
                        'America/Port_of_Spain', 'America/Porto_Acre', 'America/Porto_Velho',
                        'America/Puerto_Rico', 'America/Punta_Arenas', 'America/Rainy_River',
                        'America/Rankin_Inlet', 'America/Recife', 'America/Regina',
                        'America/Resolute', 'America/Rio_Branco', 'America/Rosario',
                        'America/Santa_Isabel', 'America/Santarem', 'America/Santiago',
                        'America/Santo_Domingo', 'America/Sao_Paulo', 'America/Scoresbysund',
                        'America/Shiprock', 'America/Sitka', 'America/St_Barthelemy',
                        'America/St_Johns', 'America/St_Kitts', 'America/St_Lucia',
                        'America/St_Thomas', 'America/St_Vincent', 'America/Swift_Current',
                        'America/Tegucigalpa', 'America/Thule', 'America/Thunder_Bay',
                        'America/Tijuana', 'America/Toronto', 'America/Tortola', 'America/Vancouver',
                        'America/Virgin', 'America/Whitehorse', 'America/Winnipeg',
                        'America/Yakutat', 'America/Yellowknife', 'Antarctica/Casey',
                        'Antarctica/Davis', 'Antarctica/DumontDUrville', 'Antarctica/Macquarie',
                        'Antarctica/Mawson', 'Antarctica/McMurdo', 'Antarctica/Palmer',
                        'Antarctica/Rothera', 'Antarctica/South_Pole', 'Antarctica/Syowa',
                        'Antarctica/Troll', 'Antarctica/Vostok', 'Arctic/Longyearbyen',
                        'Asia/Aden', 'Asia/Almaty', 'Asia/Amman', 'Asia/Anadyr', 'Asia/Aqtau',
                        'Asia/Aqtobe', 'Asia/Ashgabat', 'Asia/Ashkhabad', 'Asia/Atyrau',
                        'Asia/Baghdad', 'Asia/Bahrain', 'Asia/Baku', 'Asia/Bangkok',
                        'Asia/Barnaul', 'Asia/Beirut', 'Asia/Bishkek', 'Asia/Brunei',
                        'Asia/Calcutta', 'Asia/Chita', 'Asia/Choibalsan', 'Asia/Chongqing',
                        'Asia/Chungking', 'Asia/Colombo', 'Asia/Dacca', 'Asia/Damascus',
                        'Asia/Dhaka', 'Asia/Dili', 'Asia/Dubai', 'Asia/Dushanbe',
                        'Asia/Famagusta', 'Asia/Gaza', 'Asia/Harbin', 'Asia/Hebron',
                        'Asia/Ho_Chi_Minh', 'Asia/Hong_Kong', 'Asia/Hovd', 'Asia/Irkutsk',
                        'Asia/Istanbul', 'Asia/Jakarta', 'Asia/Jayapura', 'Asia/Jerusalem',
                        'Asia/Kabul', 'Asia/Kamchatka', 'Asia/Karachi', 'Asia/Kashgar',
                        'Asia/Kathmandu', 'Asia/Katmandu', 'Asia/Khandyga', 'Asia/Kolkata',
                        'Asia/Krasnoyarsk', 'Asia/Kuala_Lumpur', 'Asia/Kuching', 'Asia/Kuwait',
                        'Asia/Macao', 'Asia/Macau', 'Asia/Magadan', 'Asia/Makassar',
                        'Asia/Manila', 'Asia/Muscat', 'Asia/Nicosia', 'Asia/Novokuznetsk',
                        'Asia/Novosibirsk', 'Asia/Omsk', 'Asia/Oral', 'Asia/Phnom_Penh',
                        'Asia/Pontianak', 'Asia/Pyongyang', 'Asia/Qatar', 'Asia/Qostanay',
                        'Asia/Qyzylorda', 'Asia/Rangoon', 'Asia/Riyadh', 'Asia/Saigon',
                        'Asia/Sakhalin', 'Asia/Samarkand', 'Asia/Seoul', 'Asia/Shanghai',
                        'Asia/Singapore', 'Asia/Srednekolymsk', 'Asia/Taipei', 'Asia/Tashkent',
                        'Asia/Tbilisi', 'Asia/Tehran', 'Asia/Tel_Aviv', 'Asia/Thimbu',
                        'Asia/Thimphu', 'Asia/Tokyo', 'Asia/Tomsk', 'Asia/Ujung_Pandang',
                        'Asia/Ulaanbaatar', 'Asia/Ulan_Bator', 'Asia/Urumqi', 'Asia/Ust-Nera',
                        'Asia/Vientiane', 'Asia/Vladivostok', 'Asia/Yakutsk', 'Asia/Yangon',
                        'Asia/Yekaterinburg', 'Asia/Yerevan', 'Atlantic/Azores', 'Atlantic/Bermuda',
                        'Atlantic/Canary', 'Atlantic/Cape_Verde', 'Atlantic/Faeroe',
                        'Atlantic/Faroe', 'Atlantic/Jan_Mayen', 'Atlantic/Madeira',
                        'Atlantic/Reykjavik', 'Atlantic/South_Georgia', 'Atlantic/St_Helena',
                        'Atlantic/Stanley', 'Australia/ACT', 'Australia/Adelaide',
                        'Australia/Brisbane', 'Australia/Broken_Hill', 'Australia/Canberra',
                        'Australia/Currie', 'Australia/Darwin', 'Australia/Eucla',
                        'Australia/Hobart', 'Australia/LHI', 'Australia/Lindeman',
                        'Australia/Lord_Howe', 'Australia/Melbourne', 'Australia/NSW',
                        'Australia/North', 'Australia/Perth', 'Australia/Queensland',
                        'Australia/South', 'Australia/Sydney', 'Australia/Tasmania',
                        'Australia/Victoria', 'Australia/West', 'Australia/Yancowinna',
                        'Brazil/Acre', 'Brazil/DeNoronha', 'Brazil/East', 'Brazil/West',
                        'CET', 'CST6CDT', 'Canada/Atlantic', 'Canada/Central', 'Canada/Eastern',
                        'Canada/Mountain', 'Canada/Newfoundland', 'Canada/Pacific',
                        'Canada/Saskatchewan', 'Canada/Yukon', 'Chile/Continental',
                        'Chile/EasterIsland', 'Cuba', 'EET', 'EST', 'EST5EDT', 'Egypt',
                        'Eire', 'Etc/GMT', 'Etc/GMT+0', 'Etc/GMT+1', 'Etc/GMT+10',
                        'Etc/GMT+11', 'Etc/GMT+12', 'Etc/GMT+2', 'Etc/GMT+3', 'Etc/GMT+4',
                        'Etc/GMT+5', 'Etc/GMT+6', 'Etc/GMT+7', 'Etc/GMT+8', 'Etc/GMT+9',
                        'Etc/GMT-0', 'Etc/GMT-1', 'Etc/GMT-10', 'Etc/GMT-11', 'Etc/GMT-12',
                        'Etc/GMT-13', 'Etc/GMT-14', 'Etc/GMT-2', 'Etc/GMT-3', 'Etc/GMT-4',
                        'Etc/GMT-5', 'Etc/GMT-6', 'Etc/GMT-7', 'Etc/GMT-8', 'Etc/GMT-9',
                        'Etc/GMT0', 'Etc/Greenwich', 'Etc/UCT', 'Etc/UTC', 'Etc/Universal',
                        'Etc/Zulu', 'Europe/Amsterdam', 'Europe/Andorra', 'Europe/Astrakhan',
                        'Europe/Athens', 'Europe/Belfast', 'Europe/Belgrade', 'Europe/Berlin',
                        'Europe/Bratislava', 'Europe/Brussels', 'Europe/Bucharest',
                        'Europe/Budapest', 'Europe/Busingen', 'Europe/Chisinau', 'Europe/Copenhagen',
                        'Europe/Dublin', 'Europe/Gibraltar', 'Europe/Guernsey', 'Europe/Helsinki',
                        'Europe/Isle_of_Man', 'Europe/Istanbul', 'Europe/Jersey',
                        'Europe/Kaliningrad', 'Europe/Kiev', 'Europe/Kirov', 'Europe/Kyiv',
                        'Europe/Lisbon', 'Europe/Ljubljana', 'Europe/London', 'Europe/Luxembourg',
                        'Europe/Madrid', 'Europe/Malta', 'Europe/Mariehamn', 'Europe/Minsk',
                        'Europe/Monaco', 'Europe/Moscow', 'Europe/Nicosia', 'Europe/Oslo',
                        'Europe/Paris', 'Europe/Podgorica', 'Europe/Prague', 'Europe/Riga',
                        'Europe/Rome', 'Europe/Samara', 'Europe/San_Marino', 'Europe/Sarajevo',
                        'Europe/Saratov', 'Europe/Simferopol', 'Europe/Skopje', 'Europe/Sofia',
                        'Europe/Stockholm', 'Europe/Tallinn', 'Europe/Tirane', 'Europe/Tiraspol',
                        'Europe/Ulyanovsk', 'Europe/Uzhgorod', 'Europe/Vaduz', 'Europe/Vatican',
                        'Europe/Vienna', 'Europe/Vilnius', 'Europe/Volgograd', 'Europe/Warsaw',
                        'Europe/Zagreb', 'Europe/Zaporozhye', 'Europe/Zurich', 'GB',
                        'GB-Eire', 'GMT', 'GMT+0', 'GMT-0', 'GMT0', 'Greenwich', 'HST',
                        'Hongkong', 'Iceland', 'Indian/Antananarivo', 'Indian/Chagos',
                        'Indian/Christmas', 'Indian/Cocos', 'Indian/Comoro', 'Indian/Kerguelen',
                        'Indian/Mahe', 'Indian/Maldives', 'Indian/Mauritius', 'Indian/Mayotte',
                        'Indian/Reunion', 'Iran', 'Israel', 'Jamaica', 'Japan', 'Kwajalein',
                        'Libya', 'MET', 'MST', 'MST7MDT', 'Mexico/BajaNorte', 'Mexico/BajaSur',
                        'Mexico/General', 'NZ', 'NZ-CHAT', 'Navajo', 'PRC', 'PST8PDT',
                        'Pacific/Apia', 'Pacific/Auckland', 'Pacific/Bougainville',
                        'Pacific/Chatham', 'Pacific/Chuuk', 'Pacific/Easter', 'Pacific/Efate',
                        'Pacific/Enderbury', 'Pacific/Fakaofo', 'Pacific/Fiji', 'Pacific/Funafuti',
                        'Pacific/Galapagos', 'Pacific/Gambier', 'Pacific/Guadalcanal',
                        'Pacific/Guam', 'Pacific/Honolulu', 'Pacific/Johnston', 'Pacific/Kanton',
                        'Pacific/Kiritimati', 'Pacific/Kosrae', 'Pacific/Kwajalein',
                        'Pacific/Majuro', 'Pacific/Marquesas', 'Pacific/Midway', 'Pacific/Nauru',
                        'Pacific/Niue', 'Pacific/Norfolk', 'Pacific/Noumea', 'Pacific/Pago_Pago',
                        'Pacific/Palau', 'Pacific/Pitcairn', 'Pacific/Pohnpei', 'Pacific/Ponape',
                        'Pacific/Port_Moresby', 'Pacific/Rarotonga', 'Pacific/Saipan',
                        'Pacific/Samoa', 'Pacific/Tahiti', 'Pacific/Tarawa', 'Pacific/Tongatapu',
                        'Pacific/Truk', 'Pacific/Wake', 'Pacific/Wallis', 'Pacific/Yap',
                        'Poland', 'Portugal', 'ROC', 'ROK', 'Singapore', 'Turkey',
                        'UCT', 'US/Alaska', 'US/Aleutian', 'US/Arizona', 'US/Central',
                        'US/East-Indiana', 'US/Eastern', 'US/Hawaii', 'US/Indiana-Starke',
                        'US/Michigan', 'US/Mountain', 'US/Pacific', 'US/Samoa', 'UTC',
                        'Universal', 'W-SU', 'WET', 'Zulu'])
                type: object
                x-kubernetes-validations:
                - message: must have exactly one of cron, or daysOfWeek with hoursOfDay
                  rule: '[(has(self.cron) && self.cron != ''''), (has(self.daysOfWeek)
                    && size(self.daysOfWeek) > 0), (has(self.hoursOfDay) && size(self.hoursOfDay)
                    > 0)] in [[true, false, false], [false, true, true]]'
            required:
            - clusterName
            - schedule
            - bootstrapSpec
            - infrastructureSpec
            type: object
          status:
            description: Status is what the controller last saw. It never acts on
              these values.
            properties:
              appliedNodeTaints:
                description: The taints that were put on the Node.
                items:
                  description: |-
                    The node this Taint is attached to has the "effect" on
                    any pod that does not tolerate the Taint.
                  properties:
                    effect:
                      description: |-
                        Required. The effect of the taint on pods
                        that do not tolerate the taint.
                        Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      type: string
                    timeAdded:
                      description: TimeAdded represents the time at which the taint
                        was added.
                      format: date-time
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
              bootstrapRef:
                description: The bootstrap configuration that was created.
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                type: object
              infrastructureRef:
                description: The infrastructure object that was created.
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                type: object
              machineRef:
                description: The Machine that was created.
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                type: object
              nodeRef:
                description: The machine's Node.
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                type: object
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              phase:
                description: Where the machine is in its life.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
