---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ntncellconfigs.ntn.example.com
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
      - apiGroups:
          - ntn.example.com
        apiVersions:
          - '*'
        operations:
          - CREATE
          - UPDATE
        resources:
          - ntncellconfigs
  validations:
    - expression: variables.the_object.all(x, x.?spec.orValue(dyn(null)) != null)
      message: 'the object: must have the field spec'
      reason: Invalid
    - expression: variables.spec.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec: must not be empty'
      reason: Invalid
    - expression: variables.spec.all(x, x.?provider.orValue(dyn(null)) != null)
      message: 'spec: must have the field provider'
      reason: Invalid
    - expression: variables.spec_provider.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.provider: must not be empty'
      reason: Invalid
    - expression: variables.spec_provider.all(x, x.?remoteControl.orValue(dyn(null)) != null)
      message: 'spec.provider: must have the field remoteControl'
      reason: Invalid
    - expression: variables.spec_provider_remoteControl.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.provider.remoteControl: must not be empty'
      reason: Invalid
    - expression: variables.spec_provider_remoteControl.all(x, [!(x.?endpoint.orValue(dyn(null)) in [dyn(''), dyn([]), dyn(null)]), !(x.?serviceRef.orValue(dyn(null)) in [dyn(''), dyn([]), dyn(null)])] in [[true, false], [false, true]])
      message: 'spec.provider.remoteControl: must have exactly one of endpoint and serviceRef'
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_endpoint.all(x, size(x) <= 260)
      message: 'spec.provider.remoteControl.endpoint: must have at most 260 characters'
      messageExpression: |-
        size(variables.spec_provider_remoteControl_endpoint) == 0 ? '' : [variables.spec_provider_remoteControl_endpoint[0]].map(x, 'spec.provider.remoteControl.endpoint' + ': ' + (x.matches('[@?#]') ? 'the value' : strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x)) + ' must have at most 260 characters')[0]
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_endpoint.all(x, x.matches('^((\\w([\\w-]{0,61}\\w)?(\\.|\\b))+|\\[\\w{0,4}:(\\w{1,4}\\b|[:.])*\\]):([1-9]\\d{0,3}|[1-5]\\d{4}|6[0-4]\\d{3}|65[0-4]\\d\\d|655[0-2]\\d|6553[0-5])$') && (!x.matches('^(([\\w.-]*\\.)?(\\d+|0[xX][\\da-fA-F]*)\\.?([:/?#]|$)|[\\w.-]{253}\\.?[\\w-])') || x.matches('^((25[0-5]|(2[0-4]|1\\d|[1-9]?)\\d)\\.?\\b){4}([:/?#]|$)')) && (!x.matches('^\\[') || isIP(x.find('\\[[^\\]]*').substring(1).lowerAscii().replace('ffff', 'fffe'))))
      message: 'spec.provider.remoteControl.endpoint: must be host:port, such as db.example.com:5432 or [fd00::1]:5432, in ASCII, without a scheme or path, and with a port from 1 to 65535'
      messageExpression: |-
        size(variables.spec_provider_remoteControl_endpoint) == 0 ? '' : [variables.spec_provider_remoteControl_endpoint[0]].map(x, 'spec.provider.remoteControl.endpoint' + ': ' + (x.matches('[@?#]') ? 'the value' : strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x)) + ' must be host:port, such as db.example.com:5432 or [fd00::1]:5432, in ASCII, without a scheme or path, and with a port from 1 to 65535')[0]
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_serviceRef.all(x, x.?name.orValue(dyn(null)) != null)
      message: 'spec.provider.remoteControl.serviceRef: must have the field name'
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_serviceRef_name.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.provider.remoteControl.serviceRef.name: must not be empty'
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_serviceRef_name.all(x, size(x) <= 63)
      message: 'spec.provider.remoteControl.serviceRef.name: must have at most 63 characters'
      messageExpression: |-
        size(variables.spec_provider_remoteControl_serviceRef_name) == 0 ? '' : [variables.spec_provider_remoteControl_serviceRef_name[0]].map(x, 'spec.provider.remoteControl.serviceRef.name' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have at most 63 characters')[0]
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_serviceRef_name.all(x, size(x) <= 63 && x.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'))
      message: |-
        spec.provider.remoteControl.serviceRef.name: must be a DNS label: lower-case letters, digits and '-', with a letter or digit at each end
      messageExpression: |-
        size(variables.spec_provider_remoteControl_serviceRef_name) == 0 ? '' : [variables.spec_provider_remoteControl_serviceRef_name[0]].map(x, 'spec.provider.remoteControl.serviceRef.name' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be a DNS label: lower-case letters, digits and \'-\', with a letter or digit at each end')[0]
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_serviceRef.all(x, x.?port.orValue(dyn(null)) != null)
      message: 'spec.provider.remoteControl.serviceRef: must have the field port'
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_serviceRef_port.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.provider.remoteControl.serviceRef.port: must not be empty'
      reason: Invalid
    - expression: |-
        variables.spec_provider_remoteControl_serviceRef_port.all(x, type(x) == string ? size(x) <= 63 && x.matches('^[0-9]*([a-z]([-a-z0-9]*[a-z0-9])?|[0-9]-[-a-z0-9]*[a-z0-9])$') : x >= 1 && x <= 65535 && x == int(x))
      message: 'spec.provider.remoteControl.serviceRef.port: must be a port from 1 to 65535 or the name of a port; write a number without quotes, and a name in lower case'
      messageExpression: |-
        size(variables.spec_provider_remoteControl_serviceRef_port) == 0 ? '' : [variables.spec_provider_remoteControl_serviceRef_port[0]].map(x, 'spec.provider.remoteControl.serviceRef.port' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be a port from 1 to 65535 or the name of a port; write a number without quotes, and a name in lower case')[0]
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_tls.all(self, self.mode != 'mtls' || has(self.secretName))
      message: 'spec.provider.remoteControl.tls: must have a secretName for mode mtls'
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_tls.all(x, x.?mode.orValue(dyn(null)) != null)
      message: 'spec.provider.remoteControl.tls: must have the field mode'
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_tls_mode.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.provider.remoteControl.tls.mode: must not be empty'
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_tls_mode.all(x, x in ['tls', 'mtls'])
      message: 'spec.provider.remoteControl.tls.mode: must be one of tls, mtls'
      messageExpression: |-
        size(variables.spec_provider_remoteControl_tls_mode) == 0 ? '' : [variables.spec_provider_remoteControl_tls_mode[0]].map(x, 'spec.provider.remoteControl.tls.mode' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be one of tls, mtls')[0]
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_tls_secretName.all(x, size(x) <= 253)
      message: 'spec.provider.remoteControl.tls.secretName: must have at most 253 characters'
      messageExpression: |-
        size(variables.spec_provider_remoteControl_tls_secretName) == 0 ? '' : [variables.spec_provider_remoteControl_tls_secretName[0]].map(x, 'spec.provider.remoteControl.tls.secretName' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have at most 253 characters')[0]
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_tls_secretName.all(x, size(x) <= 253 && x.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'))
      message: |-
        spec.provider.remoteControl.tls.secretName: must be a Kubernetes object name: lower-case letters, digits, '-' and '.', with a letter or digit at each end and around each dot
      messageExpression: |-
        size(variables.spec_provider_remoteControl_tls_secretName) == 0 ? '' : [variables.spec_provider_remoteControl_tls_secretName[0]].map(x, 'spec.provider.remoteControl.tls.secretName' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be a Kubernetes object name: lower-case letters, digits, \'-\' and \'.\', with a letter or digit at each end and around each dot')[0]
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_tls_serverName.all(x, size(x) <= 254)
      message: 'spec.provider.remoteControl.tls.serverName: must have at most 254 characters'
      messageExpression: |-
        size(variables.spec_provider_remoteControl_tls_serverName) == 0 ? '' : [variables.spec_provider_remoteControl_tls_serverName[0]].map(x, 'spec.provider.remoteControl.tls.serverName' + ': ' + (x.matches('[@?#]') ? 'the value' : strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x)) + ' must have at most 254 characters')[0]
      reason: Invalid
    - expression: variables.spec_provider_remoteControl_tls_serverName.all(x, x.matches('^(\\w([\\w-]{0,61}\\w)?(\\.|\\b))+$') && (!x.matches('^(([\\w.-]*\\.)?(\\d+|0[xX][\\da-fA-F]*)\\.?([:/?#]|$)|[\\w.-]{253}\\.?[\\w-])') || x.matches('^((25[0-5]|(2[0-4]|1\\d|[1-9]?)\\d)\\.?\\b){4}([:/?#]|$)')) || isIP(x.lowerAscii().replace('ffff', 'fffe')) && !x.matches('\\w{5}'))
      message: 'spec.provider.remoteControl.tls.serverName: must be a DNS name or an IP address, in ASCII, without a port or brackets'
      messageExpression: |-
        size(variables.spec_provider_remoteControl_tls_serverName) == 0 ? '' : [variables.spec_provider_remoteControl_tls_serverName[0]].map(x, 'spec.provider.remoteControl.tls.serverName' + ': ' + (x.matches('[@?#]') ? 'the value' : strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x)) + ' must be a DNS name or an IP address, in ASCII, without a port or brackets')[0]
      reason: Invalid
    - expression: variables.spec.all(x, x.?cellID.orValue(dyn(null)) != null)
      message: 'spec: must have the field cellID'
      reason: Invalid
    - expression: variables.spec_cellID.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.cellID: must not be empty'
      reason: Invalid
    - expression: variables.spec_cellID.all(x, x.?plmn.orValue(dyn(null)) != null)
      message: 'spec.cellID: must have the field plmn'
      reason: Invalid
    - expression: variables.spec_cellID_plmn.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.cellID.plmn: must not be empty'
      reason: Invalid
    - expression: variables.spec_cellID_plmn.all(x, size(x) >= 5 && size(x) <= 6)
      message: 'spec.cellID.plmn: must have 5 to 6 characters'
      messageExpression: |-
        size(variables.spec_cellID_plmn) == 0 ? '' : [variables.spec_cellID_plmn[0]].map(x, 'spec.cellID.plmn' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have 5 to 6 characters')[0]
      reason: Invalid
    - expression: variables.spec_cellID_plmn.all(x, x.matches('^(?:[0-9]{5,6})$'))
      message: 'spec.cellID.plmn: must be 5 or 6 digits'
      messageExpression: |-
        size(variables.spec_cellID_plmn) == 0 ? '' : [variables.spec_cellID_plmn[0]].map(x, 'spec.cellID.plmn' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be 5 or 6 digits')[0]
      reason: Invalid
    - expression: variables.spec_cellID.all(x, x.?nci.orValue(dyn(null)) != null)
      message: 'spec.cellID: must have the field nci'
      reason: Invalid
    - expression: variables.spec_cellID_nci.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.cellID.nci: must not be empty'
      reason: Invalid
    - expression: variables.spec_cellID_nci.all(x, x >= 0 && x <= 68719476735 && x == int(x))
      message: 'spec.cellID.nci: must be an integer from 0 to 68719476735'
      messageExpression: |-
        size(variables.spec_cellID_nci) == 0 ? '' : [variables.spec_cellID_nci[0]].map(x, 'spec.cellID.nci' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from 0 to 68719476735')[0]
      reason: Invalid
    - expression: variables.spec.all(x, x.?ntn.orValue(dyn(null)) != null)
      message: 'spec: must have the field ntn'
      reason: Invalid
    - expression: variables.spec_ntn.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.ntn: must not be empty'
      reason: Invalid
    - expression: variables.spec_ntn.all(x, [!(x.?ephemerisSource.orValue(dyn(null)) in [dyn(''), dyn([]), dyn(null)]), !(x.?ephemerisECEF.orValue(dyn(null)) in [dyn(''), dyn([]), dyn(null)]), !(x.?ephemerisOrbital.orValue(dyn(null)) in [dyn(''), dyn([]), dyn(null)])] in [[true, false, false], [false, true, false], [false, false, true]])
      message: 'spec.ntn: must have exactly one of ephemerisSource, or ephemerisECEF, or ephemerisOrbital'
      reason: Invalid
    - expression: variables.spec_ntn.all(self, has(self.epoch) || has(self.ephemerisSource) || has(self.ephemerisECEF) && self.ephemerisECEF.velX == 0 && self.ephemerisECEF.velY == 0 && self.ephemerisECEF.velZ == 0)
      message: 'spec.ntn: must have an epoch, unless it is an ephemerisSource, or an ephemerisECEF with no velocity'
      reason: Invalid
    - expression: variables.spec_ntn.all(self, !has(self.epoch) || !has(self.ephemerisSource))
      message: 'spec.ntn: must not have an epoch with an ephemerisSource; the controller chooses one for each push'
      reason: Invalid
    - expression: variables.spec_ntn_epoch.all(x, size(x) <= 64)
      message: 'spec.ntn.epoch: must have at most 64 characters'
      messageExpression: |-
        size(variables.spec_ntn_epoch) == 0 ? '' : [variables.spec_ntn_epoch[0]].map(x, 'spec.ntn.epoch' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have at most 64 characters')[0]
      reason: Invalid
    - expression: variables.spec_ntn_epoch.all(x, x.matches('^(\\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|(\\d\\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)T([01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d(\\.\\d+)?(Z|[+-]([01]\\d|2[0-3]):[0-5]\\d)$'))
      message: 'spec.ntn.epoch: must be an RFC 3339 time with a zone, such as 2027-01-01T12:00:00Z'
      messageExpression: |-
        size(variables.spec_ntn_epoch) == 0 ? '' : [variables.spec_ntn_epoch[0]].map(x, 'spec.ntn.epoch' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be an RFC 3339 time with a zone, such as 2027-01-01T12:00:00Z')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ntnUlSyncValidityDur.all(x, x in [5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 120, 180, 240, 900])
      message: 'spec.ntn.ntnUlSyncValidityDur: must be one of 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 120, 180, 240, 900'
      messageExpression: |-
        size(variables.spec_ntn_ntnUlSyncValidityDur) == 0 ? '' : [variables.spec_ntn_ntnUlSyncValidityDur[0]].map(x, 'spec.ntn.ntnUlSyncValidityDur' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be one of 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 120, 180, 240, 900')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisSource.all(x, x.?url.orValue(dyn(null)) != null)
      message: 'spec.ntn.ephemerisSource: must have the field url'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisSource_url.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.ntn.ephemerisSource.url: must not be empty'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisSource_url.all(x, size(x) <= 2048)
      message: 'spec.ntn.ephemerisSource.url: must have at most 2048 characters'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisSource_url) == 0 ? '' : [variables.spec_ntn_ephemerisSource_url[0]].map(x, 'spec.ntn.ephemerisSource.url' + ': ' + (x.matches('[@?#]') ? 'the value' : strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x)) + ' must have at most 2048 characters')[0]
      reason: Invalid
    - expression: |-
        variables.spec_ntn_ephemerisSource_url.all(x, x.lowerAscii().matches('^(http|https)://([^ %?#]|%[\\da-f]{2})*(\\?[^ #]*)?(#([^ %]|%[\\da-f]{2})*)?$') && x.matches('^[^:]+://((\\w([\\w-]{0,61}\\w)?(\\.|\\b))+|\\[\\w{0,4}:(\\w{1,4}\\b|[:.])*\\])(:([1-9]\\d{0,3}|[1-5]\\d{4}|6[0-4]\\d{3}|65[0-4]\\d\\d|655[0-2]\\d|6553[0-5]))?([/?#]|$)') && (!x.matches('^[^:]+://(([\\w.-]*\\.)?(\\d+|0[xX][\\da-fA-F]*)\\.?([:/?#]|$)|[\\w.-]{253}\\.?[\\w-])') || x.matches('^[^:]+://((25[0-5]|(2[0-4]|1\\d|[1-9]?)\\d)\\.?\\b){4}([:/?#]|$)')) && (!x.matches('^[^:]+://\\[') || isIP(x.find('\\[[^\\]]*').substring(1).lowerAscii().replace('ffff', 'fffe'))) && x.lowerAscii().matches('^([^,]*|https?://[^,/?#]*[/?#][^,]*(,([\\w%~+*"!()-]+(\\.\\d+)?([&=/?#(][^,@]*)?)?)*)$') && (x.lowerAscii().matches('^((https?|wss?)://([\\w.~!$&()*+=:%-]*@)?|oci://([\\w.~!$&()*+=:%-]*@)?[^/?#@]*[.:])[^/?#@]*([/?#]([^\\pZ\\p{Cc}\\\\@\']|[\\w(+,]\'+|=\'\\w*\'[,}&]|@[\\w.~:+%-]*([/?#&=,]|$)|\\{[^\\p{Cc}{}=@]*\\})*)?$')))
      message: 'spec.ntn.ephemerisSource.url: must be a URL with the scheme http or https and no user info, such as http://example.com/path, with an ASCII host, and with spaces, commas and other special characters percent-encoded'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisSource_url) == 0 ? '' : [variables.spec_ntn_ephemerisSource_url[0]].map(x, 'spec.ntn.ephemerisSource.url' + ': ' + (x.matches('[@?#]') ? 'the value' : strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x)) + ' must be a URL with the scheme http or https and no user info, such as http://example.com/path, with an ASCII host, and with spaces, commas and other special characters percent-encoded')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisSource.all(x, x.?noradID.orValue(dyn(null)) != null)
      message: 'spec.ntn.ephemerisSource: must have the field noradID'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisSource_noradID.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.ntn.ephemerisSource.noradID: must not be empty'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisSource_noradID.all(x, x >= 1 && x <= 999999999 && x == int(x))
      message: 'spec.ntn.ephemerisSource.noradID: must be an integer from 1 to 999999999'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisSource_noradID) == 0 ? '' : [variables.spec_ntn_ephemerisSource_noradID[0]].map(x, 'spec.ntn.ephemerisSource.noradID' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from 1 to 999999999')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisECEF.all(self, self.posX != 0 || self.posY != 0 || self.posZ != 0)
      message: 'spec.ntn.ephemerisECEF: must not have posX, posY and posZ all 0'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisECEF.all(self, double(self.posX) * double(self.posX) + double(self.posY) * double(self.posY) + double(self.posZ) * double(self.posZ) * 1.006739497 >= 24071377375081.0)
      message: |-
        spec.ntn.ephemerisECEF: must not be below the Earth's surface; posX, posY and posZ count steps of 1.3 m from its centre
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisECEF.all(x, x.?posX.orValue(dyn(null)) != null)
      message: 'spec.ntn.ephemerisECEF: must have the field posX'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisECEF_posX.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.ntn.ephemerisECEF.posX: must not be empty'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisECEF_posX.all(x, x >= -33554432 && x <= 33554430 && x == int(x))
      message: 'spec.ntn.ephemerisECEF.posX: must be an integer from -33554432 to 33554430'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisECEF_posX) == 0 ? '' : [variables.spec_ntn_ephemerisECEF_posX[0]].map(x, 'spec.ntn.ephemerisECEF.posX' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from -33554432 to 33554430')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisECEF.all(x, x.?posY.orValue(dyn(null)) != null)
      message: 'spec.ntn.ephemerisECEF: must have the field posY'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisECEF_posY.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.ntn.ephemerisECEF.posY: must not be empty'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisECEF_posY.all(x, x >= -33554432 && x <= 33554430 && x == int(x))
      message: 'spec.ntn.ephemerisECEF.posY: must be an integer from -33554432 to 33554430'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisECEF_posY) == 0 ? '' : [variables.spec_ntn_ephemerisECEF_posY[0]].map(x, 'spec.ntn.ephemerisECEF.posY' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from -33554432 to 33554430')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisECEF.all(x, x.?posZ.orValue(dyn(null)) != null)
      message: 'spec.ntn.ephemerisECEF: must have the field posZ'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisECEF_posZ.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.ntn.ephemerisECEF.posZ: must not be empty'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisECEF_posZ.all(x, x >= -33554432 && x <= 33554430 && x == int(x))
      message: 'spec.ntn.ephemerisECEF.posZ: must be an integer from -33554432 to 33554430'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisECEF_posZ) == 0 ? '' : [variables.spec_ntn_ephemerisECEF_posZ[0]].map(x, 'spec.ntn.ephemerisECEF.posZ' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from -33554432 to 33554430')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisECEF_velX.all(x, x >= -131072 && x <= 131071 && x == int(x))
      message: 'spec.ntn.ephemerisECEF.velX: must be an integer from -131072 to 131071'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisECEF_velX) == 0 ? '' : [variables.spec_ntn_ephemerisECEF_velX[0]].map(x, 'spec.ntn.ephemerisECEF.velX' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from -131072 to 131071')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisECEF_velY.all(x, x >= -131072 && x <= 131071 && x == int(x))
      message: 'spec.ntn.ephemerisECEF.velY: must be an integer from -131072 to 131071'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisECEF_velY) == 0 ? '' : [variables.spec_ntn_ephemerisECEF_velY[0]].map(x, 'spec.ntn.ephemerisECEF.velY' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from -131072 to 131071')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisECEF_velZ.all(x, x >= -131072 && x <= 131071 && x == int(x))
      message: 'spec.ntn.ephemerisECEF.velZ: must be an integer from -131072 to 131071'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisECEF_velZ) == 0 ? '' : [variables.spec_ntn_ephemerisECEF_velZ[0]].map(x, 'spec.ntn.ephemerisECEF.velZ' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from -131072 to 131071')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital_frame.all(x, x in ['TEME', 'EarthFixed'])
      message: 'spec.ntn.ephemerisOrbital.frame: must be one of TEME, EarthFixed'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisOrbital_frame) == 0 ? '' : [variables.spec_ntn_ephemerisOrbital_frame[0]].map(x, 'spec.ntn.ephemerisOrbital.frame' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be one of TEME, EarthFixed')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital.all(x, x.?semiMajorAxis.orValue(dyn(null)) != null)
      message: 'spec.ntn.ephemerisOrbital: must have the field semiMajorAxis'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital_semiMajorAxis.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.ntn.ephemerisOrbital.semiMajorAxis: must not be empty'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital_semiMajorAxis.all(x, x >= 6500000 && x <= 42998632 && x == int(x))
      message: 'spec.ntn.ephemerisOrbital.semiMajorAxis: must be an integer from 6500000 to 42998632'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisOrbital_semiMajorAxis) == 0 ? '' : [variables.spec_ntn_ephemerisOrbital_semiMajorAxis[0]].map(x, 'spec.ntn.ephemerisOrbital.semiMajorAxis' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from 6500000 to 42998632')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital.all(x, x.?eccentricity.orValue(dyn(null)) != null)
      message: 'spec.ntn.ephemerisOrbital: must have the field eccentricity'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital_eccentricity.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.ntn.ephemerisOrbital.eccentricity: must not be empty'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital_eccentricity.all(x, x >= 0 && x <= 15005 && x == int(x))
      message: 'spec.ntn.ephemerisOrbital.eccentricity: must be an integer from 0 to 15005'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisOrbital_eccentricity) == 0 ? '' : [variables.spec_ntn_ephemerisOrbital_eccentricity[0]].map(x, 'spec.ntn.ephemerisOrbital.eccentricity' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from 0 to 15005')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital.all(x, x.?inclination.orValue(dyn(null)) != null)
      message: 'spec.ntn.ephemerisOrbital: must have the field inclination'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital_inclination.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.ntn.ephemerisOrbital.inclination: must not be empty'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital_inclination.all(x, x >= 0 && x <= 1800000 && x == int(x))
      message: 'spec.ntn.ephemerisOrbital.inclination: must be an integer from 0 to 1800000'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisOrbital_inclination) == 0 ? '' : [variables.spec_ntn_ephemerisOrbital_inclination[0]].map(x, 'spec.ntn.ephemerisOrbital.inclination' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from 0 to 1800000')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital.all(x, x.?rightAscension.orValue(dyn(null)) != null)
      message: 'spec.ntn.ephemerisOrbital: must have the field rightAscension'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital_rightAscension.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.ntn.ephemerisOrbital.rightAscension: must not be empty'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital_rightAscension.all(x, x >= 0 && x <= 3600000 && x == int(x))
      message: 'spec.ntn.ephemerisOrbital.rightAscension: must be an integer from 0 to 3600000'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisOrbital_rightAscension) == 0 ? '' : [variables.spec_ntn_ephemerisOrbital_rightAscension[0]].map(x, 'spec.ntn.ephemerisOrbital.rightAscension' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from 0 to 3600000')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital.all(x, x.?argOfPeriapsis.orValue(dyn(null)) != null)
      message: 'spec.ntn.ephemerisOrbital: must have the field argOfPeriapsis'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital_argOfPeriapsis.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.ntn.ephemerisOrbital.argOfPeriapsis: must not be empty'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital_argOfPeriapsis.all(x, x >= 0 && x <= 3600000 && x == int(x))
      message: 'spec.ntn.ephemerisOrbital.argOfPeriapsis: must be an integer from 0 to 3600000'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisOrbital_argOfPeriapsis) == 0 ? '' : [variables.spec_ntn_ephemerisOrbital_argOfPeriapsis[0]].map(x, 'spec.ntn.ephemerisOrbital.argOfPeriapsis' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from 0 to 3600000')[0]
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital.all(x, x.?meanAnomaly.orValue(dyn(null)) != null)
      message: 'spec.ntn.ephemerisOrbital: must have the field meanAnomaly'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital_meanAnomaly.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.ntn.ephemerisOrbital.meanAnomaly: must not be empty'
      reason: Invalid
    - expression: variables.spec_ntn_ephemerisOrbital_meanAnomaly.all(x, x >= 0 && x <= 3600000 && x == int(x))
      message: 'spec.ntn.ephemerisOrbital.meanAnomaly: must be an integer from 0 to 3600000'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisOrbital_meanAnomaly) == 0 ? '' : [variables.spec_ntn_ephemerisOrbital_meanAnomaly[0]].map(x, 'spec.ntn.ephemerisOrbital.meanAnomaly' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from 0 to 3600000')[0]
      reason: Invalid
    - expression: |-
        variables.spec_provider_remoteControl_endpoint.all(x, [x].map(item, [item.lowerAscii()].map(s, [s.find('^([a-z][a-z\\d+.-]*://)?[^/?#]*')].map(head, [item.substring(size(head))].map(tail, [head.contains('/') ? head.find('^[^:]*') : ''].map(scheme, [head.find('[^/@]*$')].map(authority, [authority.startsWith('[') ? authority.find('[0-9a-f:.]+') : authority.find('^[^:]*[^:.]')].map(written, [!((scheme == '' ? !head.contains('@') && tail == '' && authority.matches(':[0-9]+$') : false) && authority.matches('^((\\w([\\w-]{0,61}\\w)?(\\.|\\b))+|\\[[\\da-f]{0,4}:([\\da-f]{1,4}\\b|[:.])*\\])(:[1-9]\\d{0,4})?$') && size(written) <= 253 && (!written.matches(':|(^|\\.)(\\d+|0x[\\da-f]*)$') || isIP(written.replace('ffff', 'fffe')) && !authority.matches('\\.(:|$)'))) ? 0 : authority.matches(':[0-9]+$') ? int(authority.find('[0-9]+$')) : scheme == '' ? 443 : 0].map(port, port > 0 && port < 65536 ? [!written.contains(':') || isIP(written) ? written : string(ip(written.replace('ffff', 'fffe', 1))).substring(7).split(':').map(g, ('000' + g).substring(size(g) - 1)).join('').findAll('..').map(b, string('0123456789abcdef'.indexOf(b.charAt(0)) * 16 + '0123456789abcdef'.indexOf(b.charAt(1)))).join('.')].map(host, [isIP(host) ? (host.contains(':') ? ['/0'] : ['/0']).map(n, string(cidr(host + n).masked())) : [host, 'other names']].all(keys, ['', (has(request.namespace) ? request.namespace : '')].exists(scope, scope in variables.destinations && [keys.filter(k, k in variables.destinations[scope])].all(found, size(found) > 0 && variables.destinations[scope][found[0]].exists(p, p[0] <= port && port <= p[1])))))[0] : true)[0])[0])[0])[0])[0])[0])[0]).all(ok, ok))
      message: 'spec.provider.remoteControl.endpoint: is not a permitted destination; use one that is, or ask an administrator to list it'
      messageExpression: |-
        size(variables.spec_provider_remoteControl_endpoint) == 0 ? '' : [variables.spec_provider_remoteControl_endpoint[0]].map(x, 'spec.provider.remoteControl.endpoint' + ': ' + (x.matches('[@?#]') ? 'the value' : strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x)) + ' is not a permitted destination; use one that is, or ask an administrator to list it')[0]
      reason: Invalid
    - expression: |-
        variables.spec_ntn_ephemerisSource_url.all(x, x.lowerAscii().matches('^(https|http|wss|ws)://([^ %?#]|%[\\da-f]{2})*(\\?[^ #]*)?(#([^ %]|%[\\da-f]{2})*)?$') && x.matches('^[^:]+://((\\w([\\w-]{0,61}\\w)?(\\.|\\b))+|\\[\\w{0,4}:(\\w{1,4}\\b|[:.])*\\])(:([1-9]\\d{0,3}|[1-5]\\d{4}|6[0-4]\\d{3}|65[0-4]\\d\\d|655[0-2]\\d|6553[0-5]))?([/?#]|$)') && (!x.matches('^[^:]+://(([\\w.-]*\\.)?(\\d+|0[xX][\\da-fA-F]*)\\.?([:/?#]|$)|[\\w.-]{253}\\.?[\\w-])') || x.matches('^[^:]+://((25[0-5]|(2[0-4]|1\\d|[1-9]?)\\d)\\.?\\b){4}([:/?#]|$)')) && (!x.matches('^[^:]+://\\[') || isIP(x.find('\\[[^\\]]*').substring(1).lowerAscii().replace('ffff', 'fffe'))) && x.lowerAscii().matches('^([^,]*|https?://[^,/?#]*[/?#][^,]*(,([\\w%~+*"!()-]+(\\.\\d+)?([&=/?#(][^,@]*)?)?)*)$') && (x.lowerAscii().matches('^((https?|wss?)://([\\w.~!$&()*+=:%-]*@)?|oci://([\\w.~!$&()*+=:%-]*@)?[^/?#@]*[.:])[^/?#@]*([/?#]([^\\pZ\\p{Cc}\\\\@\']|[\\w(+,]\'+|=\'\\w*\'[,}&]|@[\\w.~:+%-]*([/?#&=,]|$)|\\{[^\\p{Cc}{}=@]*\\})*)?$')))
      message: 'spec.ntn.ephemerisSource.url: must be a URL with the scheme https or http or wss or ws and no user info, such as https://example.com/path, with an ASCII host, and with spaces, commas and other special characters percent-encoded'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisSource_url) == 0 ? '' : [variables.spec_ntn_ephemerisSource_url[0]].map(x, 'spec.ntn.ephemerisSource.url' + ': ' + (x.matches('[@?#]') ? 'the value' : strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x)) + ' must be a URL with the scheme https or http or wss or ws and no user info, such as https://example.com/path, with an ASCII host, and with spaces, commas and other special characters percent-encoded')[0]
      reason: Invalid
    - expression: |-
        variables.spec_ntn_ephemerisSource_url.all(x, [x].map(item, [item.lowerAscii()].map(s, [s.find('^([a-z][a-z\\d+.-]*://)?[^/?#]*')].map(head, [item.substring(size(head))].map(tail, [head.contains('/') ? head.find('^[^:]*') : ''].map(scheme, [head.matches('^([\\da-f.]*:){2}[^@]*$') ? '[' + head + ']' : head.find('[^/@]*$')].map(authority, [authority.startsWith('[') ? authority.find('[0-9a-f:.]+') : authority.find('^[^:]*[^:.]')].map(written, [!((scheme == '' ? false : scheme in ['https', 'http', 'wss', 'ws'] && !head.contains('@') && !head.contains('$') && s.matches('^([^,]*|https?://[^,/?#]*[/?#][^,]*(,([\\w%~+*"!()-]+(\\.\\d+)?([&=/?#(][^,@]*)?)?)*)$') && (s.matches('^((https?|wss?)://([\\w.~!$&()*+=:%-]*@)?|oci://([\\w.~!$&()*+=:%-]*@)?[^/?#@]*[.:])[^/?#@]*([/?#]([^\\pZ\\p{Cc}\\\\@\']|[\\w(+,]\'+|=\'\\w*\'[,}&]|@[\\w.~:+%-]*([/?#&=,]|$)|\\{[^\\p{Cc}{}=@]*\\})*)?$'))) && authority.matches('^((\\w([\\w-]{0,61}\\w)?(\\.|\\b))+|\\[[\\da-f]{0,4}:([\\da-f]{1,4}\\b|[:.])*\\])(:[1-9]\\d{0,4})?$') && size(written) <= 253 && (!written.matches(':|(^|\\.)(\\d+|0x[\\da-f]*)$') || isIP(written.replace('ffff', 'fffe')) && !authority.matches('\\.(:|$)'))) ? 0 : authority.matches(':[0-9]+$') ? int(authority.find('[0-9]+$')) : scheme == '' ? 443 : variables.default_ports[?scheme].orValue(0)].map(port, port > 0 && port < 65536 ? [!written.contains(':') || isIP(written) ? written : string(ip(written.replace('ffff', 'fffe', 1))).substring(7).split(':').map(g, ('000' + g).substring(size(g) - 1)).join('').findAll('..').map(b, string('0123456789abcdef'.indexOf(b.charAt(0)) * 16 + '0123456789abcdef'.indexOf(b.charAt(1)))).join('.')].map(host, [isIP(host) ? (host.contains(':') ? ['/128', '/126', '/120', '/116', '/112', '/111', '/110', '/108', '/106', '/104', '/99', '/96', '/64', '/48', '/32', '/27', '/23', '/20', '/16', '/3', '/0'] : ['/32', '/24', '/20', '/16', '/15', '/14', '/12', '/10', '/8', '/3', '/0']).map(n, string(cidr(host + n).masked())) : [host, '*' + host.find('(\\.[^.]+){1}$'), 'other names']].all(keys, ['', (has(request.namespace) ? request.namespace : '')].exists(scope, scope in variables.destinations2 && [keys.filter(k, k in variables.destinations2[scope])].all(found, size(found) > 0 && variables.destinations2[scope][found[0]].exists(p, p[0] <= port && port <= p[1])))))[0] : true)[0])[0])[0])[0])[0])[0])[0]).all(ok, ok))
      message: 'spec.ntn.ephemerisSource.url: is not a permitted destination; use one that is, or ask an administrator to list it'
      messageExpression: |-
        size(variables.spec_ntn_ephemerisSource_url) == 0 ? '' : [variables.spec_ntn_ephemerisSource_url[0]].map(x, 'spec.ntn.ephemerisSource.url' + ': ' + (x.matches('[@?#]') ? 'the value' : strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x)) + ' is not a permitted destination; use one that is, or ask an administrator to list it')[0]
      reason: Invalid
  variables:
    - expression: |-
        [dyn(object)].filter(v, v != null && (dyn(oldObject) == null || ['spec'].exists(k, v[?k] != dyn(oldObject)[?k])))
      name: the_object
    - expression: '[dyn(object).?spec.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.orValue(dyn(null)))'
      name: spec
    - expression: '[dyn(object).?spec.?provider.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?provider.orValue(dyn(null)))'
      name: spec_provider
    - expression: '[dyn(object).?spec.?provider.?remoteControl.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?provider.?remoteControl.orValue(dyn(null)))'
      name: spec_provider_remoteControl
    - expression: '[dyn(object).?spec.?provider.?remoteControl.?endpoint.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?provider.?remoteControl.?endpoint.orValue(dyn(null)))'
      name: spec_provider_remoteControl_endpoint
    - expression: '[dyn(object).?spec.?provider.?remoteControl.?serviceRef.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?provider.?remoteControl.?serviceRef.orValue(dyn(null)))'
      name: spec_provider_remoteControl_serviceRef
    - expression: '[dyn(object).?spec.?provider.?remoteControl.?serviceRef.?name.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?provider.?remoteControl.?serviceRef.?name.orValue(dyn(null)))'
      name: spec_provider_remoteControl_serviceRef_name
    - expression: '[dyn(object).?spec.?provider.?remoteControl.?serviceRef.?port.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?provider.?remoteControl.?serviceRef.?port.orValue(dyn(null)))'
      name: spec_provider_remoteControl_serviceRef_port
    - expression: '[dyn(object).?spec.?provider.?remoteControl.?tls.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?provider.?remoteControl.?tls.orValue(dyn(null)))'
      name: spec_provider_remoteControl_tls
    - expression: '[dyn(object).?spec.?provider.?remoteControl.?tls.?mode.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?provider.?remoteControl.?tls.?mode.orValue(dyn(null)))'
      name: spec_provider_remoteControl_tls_mode
    - expression: '[dyn(object).?spec.?provider.?remoteControl.?tls.?secretName.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?provider.?remoteControl.?tls.?secretName.orValue(dyn(null)))'
      name: spec_provider_remoteControl_tls_secretName
    - expression: '[dyn(object).?spec.?provider.?remoteControl.?tls.?serverName.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?provider.?remoteControl.?tls.?serverName.orValue(dyn(null)))'
      name: spec_provider_remoteControl_tls_serverName
    - expression: '[dyn(object).?spec.?cellID.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?cellID.orValue(dyn(null)))'
      name: spec_cellID
    - expression: '[dyn(object).?spec.?cellID.?plmn.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?cellID.?plmn.orValue(dyn(null)))'
      name: spec_cellID_plmn
    - expression: '[dyn(object).?spec.?cellID.?nci.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?cellID.?nci.orValue(dyn(null)))'
      name: spec_cellID_nci
    - expression: '[dyn(object).?spec.?ntn.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.orValue(dyn(null)))'
      name: spec_ntn
    - expression: '[dyn(object).?spec.?ntn.?epoch.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?epoch.orValue(dyn(null)))'
      name: spec_ntn_epoch
    - expression: '[dyn(object).?spec.?ntn.?ntnUlSyncValidityDur.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ntnUlSyncValidityDur.orValue(dyn(null)))'
      name: spec_ntn_ntnUlSyncValidityDur
    - expression: '[dyn(object).?spec.?ntn.?ephemerisSource.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisSource.orValue(dyn(null)))'
      name: spec_ntn_ephemerisSource
    - expression: '[dyn(object).?spec.?ntn.?ephemerisSource.?url.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisSource.?url.orValue(dyn(null)))'
      name: spec_ntn_ephemerisSource_url
    - expression: '[dyn(object).?spec.?ntn.?ephemerisSource.?noradID.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisSource.?noradID.orValue(dyn(null)))'
      name: spec_ntn_ephemerisSource_noradID
    - expression: '[dyn(object).?spec.?ntn.?ephemerisECEF.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisECEF.orValue(dyn(null)))'
      name: spec_ntn_ephemerisECEF
    - expression: '[dyn(object).?spec.?ntn.?ephemerisECEF.?posX.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisECEF.?posX.orValue(dyn(null)))'
      name: spec_ntn_ephemerisECEF_posX
    - expression: '[dyn(object).?spec.?ntn.?ephemerisECEF.?posY.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisECEF.?posY.orValue(dyn(null)))'
      name: spec_ntn_ephemerisECEF_posY
    - expression: '[dyn(object).?spec.?ntn.?ephemerisECEF.?posZ.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisECEF.?posZ.orValue(dyn(null)))'
      name: spec_ntn_ephemerisECEF_posZ
    - expression: '[dyn(object).?spec.?ntn.?ephemerisECEF.?velX.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisECEF.?velX.orValue(dyn(null)))'
      name: spec_ntn_ephemerisECEF_velX
    - expression: '[dyn(object).?spec.?ntn.?ephemerisECEF.?velY.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisECEF.?velY.orValue(dyn(null)))'
      name: spec_ntn_ephemerisECEF_velY
    - expression: '[dyn(object).?spec.?ntn.?ephemerisECEF.?velZ.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisECEF.?velZ.orValue(dyn(null)))'
      name: spec_ntn_ephemerisECEF_velZ
    - expression: '[dyn(object).?spec.?ntn.?ephemerisOrbital.?frame.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisOrbital.?frame.orValue(dyn(null)))'
      name: spec_ntn_ephemerisOrbital_frame
    - expression: '[dyn(object).?spec.?ntn.?ephemerisOrbital.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisOrbital.orValue(dyn(null)))'
      name: spec_ntn_ephemerisOrbital
    - expression: '[dyn(object).?spec.?ntn.?ephemerisOrbital.?semiMajorAxis.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisOrbital.?semiMajorAxis.orValue(dyn(null)))'
      name: spec_ntn_ephemerisOrbital_semiMajorAxis
    - expression: '[dyn(object).?spec.?ntn.?ephemerisOrbital.?eccentricity.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisOrbital.?eccentricity.orValue(dyn(null)))'
      name: spec_ntn_ephemerisOrbital_eccentricity
    - expression: '[dyn(object).?spec.?ntn.?ephemerisOrbital.?inclination.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisOrbital.?inclination.orValue(dyn(null)))'
      name: spec_ntn_ephemerisOrbital_inclination
    - expression: '[dyn(object).?spec.?ntn.?ephemerisOrbital.?rightAscension.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisOrbital.?rightAscension.orValue(dyn(null)))'
      name: spec_ntn_ephemerisOrbital_rightAscension
    - expression: '[dyn(object).?spec.?ntn.?ephemerisOrbital.?argOfPeriapsis.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisOrbital.?argOfPeriapsis.orValue(dyn(null)))'
      name: spec_ntn_ephemerisOrbital_argOfPeriapsis
    - expression: '[dyn(object).?spec.?ntn.?ephemerisOrbital.?meanAnomaly.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?ntn.?ephemerisOrbital.?meanAnomaly.orValue(dyn(null)))'
      name: spec_ntn_ephemerisOrbital_meanAnomaly
    - expression: |-
        {'': {'gnb.ran.svc': [[8001,8001],[8443,8443]]}}
      name: destinations
    - expression: |-
        {'': {'other names': [[443,443]], '*.localhost': [[0,0]], 'ip6-localhost': [[0,0]], 'ip6-loopback': [[0,0]], 'localhost': [[0,0]], 'localhost.localdomain': [[0,0]], 'metadata.goog': [[0,0]], 'metadata.google.internal': [[0,0]], '0.0.0.0/0': [[443,443]], '0.0.0.0/8': [[0,0]], '10.0.0.0/8': [[0,0]], '34.118.224.0/20': [[0,0]], '100.64.0.0/10': [[0,0]], '127.0.0.0/8': [[0,0]], '161.26.0.0/16': [[0,0]], '166.8.0.0/14': [[0,0]], '168.63.129.16/32': [[0,0]], '169.254.0.0/16': [[0,0]], '172.16.0.0/12': [[0,0]], '192.0.0.0/24': [[0,0]], '192.0.0.9/32': [[443,443]], '192.0.0.10/32': [[443,443]], '192.0.2.0/24': [[0,0]], '192.88.99.0/24': [[0,0]], '192.168.0.0/16': [[0,0]], '198.18.0.0/15': [[0,0]], '198.51.100.0/24': [[0,0]], '203.0.113.0/24': [[0,0]], '224.0.0.0/3': [[0,0]], '64:ff9b::/96': [[443,443]], '64:ff9b::/104': [[0,0]], '64:ff9b::a00:0/104': [[0,0]], '64:ff9b::2276:e000/116': [[0,0]], '64:ff9b::6440:0/106': [[0,0]], '64:ff9b::7f00:0/104': [[0,0]], '64:ff9b::a11a:0/112': [[0,0]], '64:ff9b::a608:0/110': [[0,0]], '64:ff9b::a83f:8110/128': [[0,0]], '64:ff9b::a9fe:0/112': [[0,0]], '64:ff9b::ac10:0/108': [[0,0]], '64:ff9b::c000:0/120': [[0,0]], '64:ff9b::c000:9/128': [[443,443]], '64:ff9b::c000:a/128': [[443,443]], '64:ff9b::c000:200/120': [[0,0]], '64:ff9b::c058:6300/120': [[0,0]], '64:ff9b::c0a8:0/112': [[0,0]], '64:ff9b::c612:0/111': [[0,0]], '64:ff9b::c633:6400/120': [[0,0]], '64:ff9b::cb00:7100/120': [[0,0]], '64:ff9b::e000:0/99': [[0,0]], '2000::/3': [[443,443]], '2001::/23': [[0,0]], '2001:1::/126': [[443,443]], '2001:1::/128': [[0,0]], '2001:3::/32': [[443,443]], '2001:4:112::/48': [[443,443]], '2001:20::/27': [[443,443]], '2001:db8::/32': [[0,0]], '2002::/16': [[0,0]], '2600:2d00:0:4::/64': [[0,0]], '3fff::/20': [[0,0]]}}
      name: destinations2
    - expression: |-
        {'amqp': 5672, 'amqps': 5671, 'ftp': 21, 'git': 9418, 'git+ssh': 22, 'http': 80, 'https': 443, 'kafka': 9092, 'ldap': 389, 'ldaps': 636, 'mongodb': 27017, 'mqtt': 1883, 'mqtts': 8883, 'mysql': 3306, 'nats': 4222, 'oci': 443, 'postgres': 5432, 'postgresql': 5432, 'redis': 6379, 'rediss': 6379, 'sftp': 22, 'smtp': 25, 'smtps': 465, 'socks5': 1080, 'socks5h': 1080, 'ssh': 22, 'ws': 80, 'wss': 443}
      name: default_ports
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ntncellconfigs.ntn.example.com
spec:
  policyName: ntncellconfigs.ntn.example.com
  validationActions:
    - Deny
