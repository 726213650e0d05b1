apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: ntncellconfigs.ntn.example.com
spec:
  group: ntn.example.com
  names:
    kind: NTNCellConfig
    listKind: NTNCellConfigList
    plural: ntncellconfigs
    shortNames:
    - ntncell
    singular: ntncellconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.provider.remoteControl.endpoint
      name: Endpoint
      type: string
    - jsonPath: .spec.provider.remoteControl.serviceRef.name
      name: Service
      type: string
    - jsonPath: .spec.cellID.plmn
      name: PLMN
      priority: 1
      type: string
    - jsonPath: .spec.cellID.nci
      name: NCI
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="EphemerisPushed")].status
      name: Pushed
      type: string
    - jsonPath: .status.conditions[?(@.type=="EphemerisPushed")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="EphemerisFetched")].reason
      name: Source
      priority: 1
      type: string
    - jsonPath: .status.elementsEpoch
      name: Elements Age
      priority: 1
      type: date
    - jsonPath: .status.lastPush.time
      name: Last Push
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NTNCellConfig is the satellite ephemeris of one cell, which the controller
          pushes to the cell's gNB. It has no satellite switch, because pushing one can
          overwrite the serving orbit; every push therefore clears a switch that the
          cell was booted with.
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
            description: Spec is what to push, and where.
            properties:
              cellID:
                description: CellID is the cell of that gNB to update.
                properties:
                  nci:
                    description: NCI is the 36-bit NR cell identity.
                    format: int64
                    maximum: 68719476735
                    minimum: 0
                    type: integer
                  plmn:
                    description: PLMN is the MCC followed by the MNC. 00101 and 001001
                      are different networks.
                    maxLength: 6
                    minLength: 5
                    type: string
                    x-kubernetes-validations:
                    - message: must be 5 or 6 digits
                      rule: size(self) <= 6 && (self.matches('^(?:[0-9]{5,6})$'))
                required:
                - nci
                - plmn
                type: object
              ntn:
                description: |-
                  NTN is the satellite's state. Pushing it clears a satellite switch that
                  the cell was booted with, and moves every cell of the same satellite.
                properties:
                  ephemerisECEF:
                    description: |-
                      EphemerisECEF is the state as an Earth-fixed position, which must be above
                      the surface, and a velocity relative to the rotating Earth. Set this,
                      ephemerisSource or ephemerisOrbital.
                    properties:
                      posX:
                        description: PosX is in steps of 1.3 m.
                        format: int64
                        maximum: 33554430
                        minimum: -33554432
                        type: integer
                      posY:
                        description: PosY is in steps of 1.3 m.
                        format: int64
                        maximum: 33554430
                        minimum: -33554432
                        type: integer
                      posZ:
                        description: PosZ is in steps of 1.3 m.
                        format: int64
                        maximum: 33554430
                        minimum: -33554432
                        type: integer
                      velX:
                        default: 0
                        description: VelX is relative to the Earth, in steps of 0.06
                          m/s.
                        format: int64
                        maximum: 131071
                        minimum: -131072
                        type: integer
                      velY:
                        default: 0
                        description: VelY is relative to the Earth, in steps of 0.06
                          m/s.
                        format: int64
                        maximum: 131071
                        minimum: -131072
                        type: integer
                      velZ:
                        default: 0
                        description: VelZ is relative to the Earth, in steps of 0.06
                          m/s.
                        format: int64
                        maximum: 131071
                        minimum: -131072
                        type: integer
                    required:
                    - posX
                    - posY
                    - posZ
                    type: object
                    x-kubernetes-validations:
                    - message: must not have posX, posY and posZ all 0
                      rule: '!has(self.posX) || !has(self.posY) || !has(self.posZ)
                        || (self.posX != 0 || self.posY != 0 || self.posZ != 0)'
                  ephemerisOrbital:
                    description: |-
                      EphemerisOrbital is the state as osculating Keplerian elements at the epoch.
                      The mean elements of a TLE are not osculating, and would be kilometres off.
                      Set this, ephemerisSource or ephemerisECEF.
                    properties:
                      argOfPeriapsis:
                        description: ArgOfPeriapsis is in steps of 0.0001 degrees.
                        format: int64
                        maximum: 3600000
                        minimum: 0
                        type: integer
                      eccentricity:
                        description: Eccentricity is in millionths.
                        format: int64
                        maximum: 15005
                        minimum: 0
                        type: integer
                      frame:
                        default: TEME
                        description: |-
                          Frame says where rightAscension is measured from. With TEME, the default, it
                          is a true right ascension, measured from the vernal equinox. With EarthFixed
                          it is the node's longitude east of Greenwich at the epoch, as 3GPP and the
                          gNB define it.
                        enum:
                        - TEME
                        - EarthFixed
                        type: string
                      inclination:
                        description: Inclination is in steps of 0.0001 degrees.
                        format: int64
                        maximum: 1800000
                        minimum: 0
                        type: integer
                      meanAnomaly:
                        description: MeanAnomaly is in steps of 0.0001 degrees.
                        format: int64
                        maximum: 3600000
                        minimum: 0
                        type: integer
                      rightAscension:
                        description: RightAscension is that of the ascending node,
                          in steps of 0.0001 degrees. See frame.
                        format: int64
                        maximum: 3600000
                        minimum: 0
                        type: integer
                      semiMajorAxis:
                        description: SemiMajorAxis is in metres.
                        format: int64
                        maximum: 42998632
                        minimum: 6500000
                        type: integer
                    required:
                    - argOfPeriapsis
                    - eccentricity
                    - inclination
                    - meanAnomaly
                    - rightAscension
                    - semiMajorAxis
                    type: object
                  ephemerisSource:
                    description: |-
                      EphemerisSource is where the satellite's published elements are. The controller
                      fetches them, and keeps the gNB current. Set this, ephemerisECEF or ephemerisOrbital.
                    properties:
                      noradID:
                        description: |-
                          NoradID is the satellite's catalogue number, NORAD_CAT_ID in the answer.
                          The satellite's period must be under 225 minutes.
                        format: int64
                        maximum: 999999999
                        minimum: 1
                        type: integer
                      url:
                        description: |-
                          URL is an http or https URL that serves OMM JSON, such as
                          https://celestrak.org/NORAD/elements/gp.php?CATNR=25544&FORMAT=JSON. It is
                          fetched at most once in 2 hours, for all resources together. The controller
                          connects to it from its own network position, so it must be public unless
                          the admin's --fetch-* flags permit it.
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: must be a URL with the scheme http or https and
                            no user info, such as http://example.com/path, with an
                            ASCII host, and with spaces, commas and other special
                            characters percent-encoded
                          rule: 'size(self) <= 2048 && (self.lowerAscii().matches(''^(http|https)://([^
                            %?#]|%[\\da-f]{2})*(\\?[^ #]*)?(#([^ %]|%[\\da-f]{2})*)?$'')
                            && self.matches(''^[^:]+://((\\w([\\w-]{0,61}\\w)?(\\.|\\b))+|\\[\\w{0,4}:(\\w{1,4}\\b|[:.])*\\])(:([1-9]\\d{0,3}|[1-5]\\d{4}|6[0-4]\\d{3}|65[0-4]\\d\\d|655[0-2]\\d|6553[0-5]))?([/?#]|$)'')
                            && (!self.matches(''^[^:]+://(([\\w.-]*\\.)?(\\d+|0[xX][\\da-fA-F]*)\\.?([:/?#]|$)|[\\w.-]{253}\\.?[\\w-])'')
                            || self.matches(''^[^:]+://((25[0-5]|(2[0-4]|1\\d|[1-9]?)\\d)\\.?\\b){4}([:/?#]|$)''))
                            && (!self.matches(''^[^:]+://\\['') || isIP(self.find(''\\[[^\\]]*'').substring(1).lowerAscii().replace(''ffff'',
                            ''fffe''))) && self.lowerAscii().matches(''^([^,]*|https?://[^,/?#]*[/?#][^,]*(,([\\w%~+*"!()-]+(\\.\\d+)?([&=/?#(][^,@]*)?)?)*)$'')
                            && (self.lowerAscii().matches(''^((https?|wss?)://([\\w.~!$&()*+=:%-]*@)?|oci://([\\w.~!$&()*+=:%-]*@)?[^/?#@]*[.:])[^/?#@]*([/?#]([^\\pZ\\p{Cc}\\\\@\'']|[\\w(+,]\''+|=\''\\w*\''[,}&]|@[\\w.~:+%-]*([/?#&=,]|$)|\\{[^\\p{Cc}{}=@]*\\})*)?$'')))'
                    required:
                    - noradID
                    - url
                    type: object
                  epoch:
                    description: |-
                      Epoch is the instant that the ephemeris describes, and at which the gNB
                      applies it, in RFC 3339 with a zone. It is pushed at most 5 minutes before
                      that. A stationary satellite (ephemerisECEF with no velocity) may leave it out,
                      and an ephemerisSource must. They get an epoch a few seconds ahead, and are
                      pushed again periodically.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be an RFC 3339 time with a zone, such as 2027-01-01T12:00:00Z
                      rule: size(self) <= 64 && (self.matches('^(\\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|(\\d\\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)T([01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d(\\.\\d+)?(Z|[+-]([01]\\d|2[0-3]):[0-5]\\d)$'))
                  ntnUlSyncValidityDur:
                    default: 5
                    description: ULSyncValidityDur is how many seconds a UE may use
                      the ephemeris.
                    enum:
                    - 5
                    - 10
                    - 15
                    - 20
                    - 25
                    - 30
                    - 35
                    - 40
                    - 45
                    - 50
                    - 55
                    - 60
                    - 120
                    - 180
                    - 240
                    - 900
                    format: int64
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: must have exactly one of ephemerisSource, or ephemerisECEF,
                    or ephemerisOrbital
                  rule: '[has(self.ephemerisSource), has(self.ephemerisECEF), has(self.ephemerisOrbital)]
                    in [[true, false, false], [false, true, false], [false, false,
                    true]]'
                - message: must have an epoch, unless it is an ephemerisSource, or
                    an ephemerisECEF with no velocity
                  rule: has(self.epoch) || has(self.ephemerisSource) || has(self.ephemerisECEF)
                    && self.ephemerisECEF.velX == 0 && self.ephemerisECEF.velY ==
                    0 && self.ephemerisECEF.velZ == 0
                - message: must not have an epoch with an ephemerisSource; the controller
                    chooses one for each push
                  rule: '!has(self.epoch) || !has(self.ephemerisSource)'
              provider:
                description: Provider says how the gNB is reached.
                properties:
                  remoteControl:
                    description: RemoteControl is the gNB's WebSocket server.
                    properties:
                      endpoint:
                        description: |-
                          Endpoint is the server's host:port, with an IPv6 address in brackets. The
                          controller connects to it from its own network position, so the admin
                          confines it with the flag --remote-control-allowed-endpoint-hosts (or a
                          policy file) and with the egress NetworkPolicy that
                          `ntn-controller network-policy` prints. Set this or serviceRef.
                        maxLength: 260
                        type: string
                        x-kubernetes-validations:
                        - message: must be host:port, such as db.example.com:5432
                            or [fd00::1]:5432, in ASCII, without a scheme or path,
                            and with a port from 1 to 65535
                          rule: size(self) <= 260 && (self.matches('^((\\w([\\w-]{0,61}\\w)?(\\.|\\b))+|\\[\\w{0,4}:(\\w{1,4}\\b|[:.])*\\]):([1-9]\\d{0,3}|[1-5]\\d{4}|6[0-4]\\d{3}|65[0-4]\\d\\d|655[0-2]\\d|6553[0-5])$')
                            && (!self.matches('^(([\\w.-]*\\.)?(\\d+|0[xX][\\da-fA-F]*)\\.?([:/?#]|$)|[\\w.-]{253}\\.?[\\w-])')
                            || self.matches('^((25[0-5]|(2[0-4]|1\\d|[1-9]?)\\d)\\.?\\b){4}([:/?#]|$)'))
                            && (!self.matches('^\\[') || isIP(self.find('\\[[^\\]]*').substring(1).lowerAscii().replace('ffff',
                            'fffe'))))
                      serviceRef:
                        description: |-
                          ServiceRef names a Service of this namespace, whose cluster IP is dialled
                          if the admin's policy permits it. Set this or endpoint.
                        properties:
                          name:
                            description: Name is the Service's name. It must have
                              a selector and a cluster IP.
                            maxLength: 63
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be a DNS label: lower-case letters, digits
                                and ''-'', with a letter or digit at each end'
                              rule: size(self) <= 63 && self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                          port:
                            anyOf:
                            - type: integer
                            - type: string
                            description: Port is the number or the name of one of
                              the Service's TCP ports.
                            maxLength: 63
                            maximum: 65535
                            minLength: 1
                            minimum: 1
                            pattern: ^[0-9]*([a-z]([-a-z0-9]*[a-z0-9])?|[0-9]-[-a-z0-9]*[a-z0-9])$
                            x-kubernetes-int-or-string: true
                        required:
                        - name
                        - port
                        type: object
                      tls:
                        description: TLS turns TLS on. The gNB has none of its own,
                          so it needs a proxy in front.
                        properties:
                          mode:
                            description: Mode is tls, or mtls to present a client
                              certificate as well.
                            enum:
                            - tls
                            - mtls
                            minLength: 1
                            type: string
                          secretName:
                            description: |-
                              SecretName names a Secret of this namespace that has the label
                              ntn.example.com/remote-control-credential: "true". Its keys are ca.crt,
                              token (which needs ca.crt), and for mtls tls.crt and tls.key. Without
                              ca.crt the system's roots are trusted. Required for mtls.
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be a Kubernetes object name: lower-case
                                letters, digits, ''-'' and ''.'', with a letter or
                                digit at each end and around each dot'
                              rule: size(self) <= 253 && self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                          serverName:
                            description: |-
                              ServerName is the name that is sent in the handshake and that the server's
                              certificate must have. It must be the endpoint's host, which is the
                              default, or a name that the admin's policy lists.
                            maxLength: 254
                            type: string
                            x-kubernetes-validations:
                            - message: must be a DNS name or an IP address, in ASCII,
                                without a port or brackets
                              rule: size(self) <= 254 && (self.matches('^(\\w([\\w-]{0,61}\\w)?(\\.|\\b))+$')
                                && (!self.matches('^(([\\w.-]*\\.)?(\\d+|0[xX][\\da-fA-F]*)\\.?([:/?#]|$)|[\\w.-]{253}\\.?[\\w-])')
                                || self.matches('^((25[0-5]|(2[0-4]|1\\d|[1-9]?)\\d)\\.?\\b){4}([:/?#]|$)'))
                                || isIP(self.lowerAscii().replace('ffff', 'fffe'))
                                && !self.matches('\\w{5}'))
                        required:
                        - mode
                        type: object
                        x-kubernetes-validations:
                        - message: must have a secretName for mode mtls
                          rule: '!has(self.mode) || (self.mode != ''mtls'' || has(self.secretName))'
                    type: object
                    x-kubernetes-validations:
                    - message: must have exactly one of endpoint and serviceRef
                      rule: '[(has(self.endpoint) && self.endpoint != ''''), has(self.serviceRef)]
                        in [[true, false], [false, true]]'
                required:
                - remoteControl
                type: object
            required:
            - cellID
            - ntn
            - provider
            type: object
          status:
            description: Status is the result of pushing it.
            properties:
              attemptedGeneration:
                description: |-
                  AttemptedGeneration is the last generation that the controller tried to
                  push. It is written before the DNS lookup, so it reveals nothing about the network.
                format: int64
                type: integer
              conditions:
                description: Conditions holds EphemerisPushed and, for an ephemerisSource,
                  EphemerisFetched.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              elementsEpoch:
                description: |-
                  ElementsEpoch is the epoch of the latest elements from the ephemerisSource.
                  They are pushed until they are 7 days old.
                format: date-time
                type: string
              lastPush:
                description: LastPush is the last update that the gNB accepted.
                properties:
                  generation:
                    description: Generation is the generation of the spec that was
                      pushed.
                    format: int64
                    type: integer
                  route:
                    description: |-
                      Route is, for a serviceRef, a digest of the Service's cluster IPs, selector
                      and target port at that time. When they change, the update is due again.
                    type: string
                  time:
                    description: Time is when it was accepted. It takes effect at
                      its epoch.
                    format: date-time
                    type: string
                required:
                - generation
                - time
                type: object
              queuedUntil:
                description: |-
                  QueuedUntil has an entry for each attempt that may still hold a slot in
                  the cell's queue: the time at which that slot is free again. It is
                  written before the DNS lookup, so it reveals nothing about the network.
                items:
                  format: date-time
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
