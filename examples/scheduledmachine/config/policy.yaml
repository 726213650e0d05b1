apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: scheduledmachines.machines.example.com
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
      - apiGroups:
          - machines.example.com
        apiVersions:
          - '*'
        operations:
          - CREATE
          - UPDATE
        resources:
          - scheduledmachines
  validations:
    - expression: variables.the_object.all(x, x.?spec.orValue(dyn(null)) != null)
      message: 'the object: must have the field spec'
      reason: Invalid
    - expression: variables.spec.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec: must not be empty'
      reason: Invalid
    - expression: variables.spec.all(x, x.?clusterName.orValue(dyn(null)) != null)
      message: 'spec: must have the field clusterName'
      reason: Invalid
    - expression: variables.spec_clusterName.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.clusterName: must not be empty'
      reason: Invalid
    - expression: variables.spec_clusterName.all(x, size(x) >= 1 && size(x) <= 63)
      message: 'spec.clusterName: must have 1 to 63 characters'
      messageExpression: |-
        size(variables.spec_clusterName) == 0 ? '' : [variables.spec_clusterName[0]].map(x, 'spec.clusterName' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have 1 to 63 characters')[0]
      reason: Invalid
    - expression: variables.spec_clusterName.all(x, x.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))
      message: |-
        spec.clusterName: must be a label value: ASCII letters, digits, '-', '_' and '.', with a letter or digit at each end
      messageExpression: |-
        size(variables.spec_clusterName) == 0 ? '' : [variables.spec_clusterName[0]].map(x, 'spec.clusterName' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be a label value: ASCII letters, digits, \'-\', \'_\' and \'.\', with a letter or digit at each end')[0]
      reason: Invalid
    - expression: variables.spec_killSwitch.all(x, type(x) == bool)
      message: 'spec.killSwitch: must be true or false'
      reason: Invalid
    - expression: variables.spec_priority.all(x, x >= 0 && x <= 255 && x == int(x))
      message: 'spec.priority: must be an integer from 0 to 255'
      messageExpression: |-
        size(variables.spec_priority) == 0 ? '' : [variables.spec_priority[0]].map(x, 'spec.priority' + ': ' + (type(x) == string ? strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) : string(x)) + ' must be an integer from 0 to 255')[0]
      reason: Invalid
    - expression: variables.spec.all(x, x.?schedule.orValue(dyn(null)) != null)
      message: 'spec: must have the field schedule'
      reason: Invalid
    - expression: variables.spec_schedule.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.schedule: must not be empty'
      reason: Invalid
    - expression: variables.spec_schedule.all(x, [!(x.?cron.orValue(dyn(null)) in [dyn(''), dyn([]), dyn(null)]), !(x.?daysOfWeek.orValue(dyn(null)) in [dyn(''), dyn([]), dyn(null)]), !(x.?hoursOfDay.orValue(dyn(null)) in [dyn(''), dyn([]), dyn(null)])] in [[true, false, false], [false, true, true]])
      message: 'spec.schedule: must have exactly one of cron, or daysOfWeek with hoursOfDay'
      reason: Invalid
    - expression: variables.spec_schedule_enabled.all(x, type(x) == bool)
      message: 'spec.schedule.enabled: must be true or false'
      reason: Invalid
    - expression: variables.spec_schedule_daysOfWeek.all(x, size(x) <= 100)
      message: 'spec.schedule.daysOfWeek: must have at most 100 items'
      reason: Invalid
    - expression: size(variables.spec_schedule_daysOfWeek__invalid) == 0
      message: 'spec.schedule.daysOfWeek[]: must have at most 128 characters'
      messageExpression: |-
        size(variables.spec_schedule_daysOfWeek__invalid) == 0 ? '' : [variables.spec_schedule_daysOfWeek__invalid[0]].map(x, 'spec.schedule.daysOfWeek[' + string(variables.spec_schedule_daysOfWeek[0].indexOf(x)) + ']' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have at most 128 characters')[0]
      reason: Invalid
    - expression: size(variables.spec_schedule_daysOfWeek__invalid2) == 0
      message: 'spec.schedule.daysOfWeek[]: must be days from mon to sun in lower case, as a comma list or a range, such as mon-wed,fri'
      messageExpression: |-
        size(variables.spec_schedule_daysOfWeek__invalid2) == 0 ? '' : [variables.spec_schedule_daysOfWeek__invalid2[0]].map(x, 'spec.schedule.daysOfWeek[' + string(variables.spec_schedule_daysOfWeek[0].indexOf(x)) + ']' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be days from mon to sun in lower case, as a comma list or a range, such as mon-wed,fri')[0]
      reason: Invalid
    - expression: variables.spec_schedule_hoursOfDay.all(x, size(x) <= 100)
      message: 'spec.schedule.hoursOfDay: must have at most 100 items'
      reason: Invalid
    - expression: size(variables.spec_schedule_hoursOfDay__invalid) == 0
      message: 'spec.schedule.hoursOfDay[]: must have at most 128 characters'
      messageExpression: |-
        size(variables.spec_schedule_hoursOfDay__invalid) == 0 ? '' : [variables.spec_schedule_hoursOfDay__invalid[0]].map(x, 'spec.schedule.hoursOfDay[' + string(variables.spec_schedule_hoursOfDay[0].indexOf(x)) + ']' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have at most 128 characters')[0]
      reason: Invalid
    - expression: size(variables.spec_schedule_hoursOfDay__invalid2) == 0
      message: 'spec.schedule.hoursOfDay[]: must be hours from 0 to 23, as a comma list or a range, such as 9-12,14'
      messageExpression: |-
        size(variables.spec_schedule_hoursOfDay__invalid2) == 0 ? '' : [variables.spec_schedule_hoursOfDay__invalid2[0]].map(x, 'spec.schedule.hoursOfDay[' + string(variables.spec_schedule_hoursOfDay[0].indexOf(x)) + ']' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be hours from 0 to 23, as a comma list or a range, such as 9-12,14')[0]
      reason: Invalid
    - expression: variables.spec_schedule_cron.all(x, size(x) <= 256)
      message: 'spec.schedule.cron: must have at most 256 characters'
      messageExpression: |-
        size(variables.spec_schedule_cron) == 0 ? '' : [variables.spec_schedule_cron[0]].map(x, 'spec.schedule.cron' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have at most 256 characters')[0]
      reason: Invalid
    - expression: variables.spec_schedule_cron.all(x, x.lowerAscii().matches('^[ \\t]*([*?]|([0-5]?\\d)(-([0-5]?\\d))?)(/0?[1-9]\\d{0,3})?(,([*?]|([0-5]?\\d)(-([0-5]?\\d))?)(/0?[1-9]\\d{0,3})?)*[ \\t]+([*?]|([01]?\\d|2[0-3])(-([01]?\\d|2[0-3]))?)(/0?[1-9]\\d{0,3})?(,([*?]|([01]?\\d|2[0-3])(-([01]?\\d|2[0-3]))?)(/0?[1-9]\\d{0,3})?)*[ \\t]+([*?]|(0?[1-9]|[12]\\d|3[01])(-(0?[1-9]|[12]\\d|3[01]))?)(/0?[1-9]\\d{0,3})?(,([*?]|(0?[1-9]|[12]\\d|3[01])(-(0?[1-9]|[12]\\d|3[01]))?)(/0?[1-9]\\d{0,3})?)*[ \\t]+([*?]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/0?[1-9]\\d{0,3})?(,([*?]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/0?[1-9]\\d{0,3})?)*[ \\t]+([*?]|(0?[0-6]|sun|mon|tue|wed|thu|fri|sat)(-(0?[0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/0?[1-9]\\d{0,3})?(,([*?]|(0?[0-6]|sun|mon|tue|wed|thu|fri|sat)(-(0?[0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/0?[1-9]\\d{0,3})?)*[ \\t]*$'))
      message: |-
        spec.schedule.cron: must be a five-field cron expression, such as '0 9 * * mon-fri': minute 0-59, hour 0-23, day 1-31, month 1-12, weekday 0-6 (Sunday is 0)
      messageExpression: |-
        size(variables.spec_schedule_cron) == 0 ? '' : [variables.spec_schedule_cron[0]].map(x, 'spec.schedule.cron' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be a five-field cron expression, such as \'0 9 * * mon-fri\': minute 0-59, hour 0-23, day 1-31, month 1-12, weekday 0-6 (Sunday is 0)')[0]
      reason: Invalid
    - expression: |-
        variables.spec_schedule_cron.all(x, [{'jan': 1, 'feb': 2, 'mar': 3, 'apr': 4, 'may': 5, 'jun': 6, 'jul': 7, 'aug': 8, 'sep': 9, 'oct': 10, 'nov': 11, 'dec': 12, 'sun': 0, 'mon': 1, 'tue': 2, 'wed': 3, 'thu': 4, 'fri': 5, 'sat': 6}].all(names, x.lowerAscii().findAll('(\\d\\d?|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat)-(\\d\\d?|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat)').all(span, span.split('-').map(end, end in names ? names[end] : int(end)).isSorted())))
      message: 'spec.schedule.cron: must be a cron expression whose ranges run upward; split a range that wraps, as in 22-23,0-6'
      messageExpression: |-
        size(variables.spec_schedule_cron) == 0 ? '' : [variables.spec_schedule_cron[0]].map(x, 'spec.schedule.cron' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be a cron expression whose ranges run upward; split a range that wraps, as in 22-23,0-6')[0]
      reason: Invalid
    - expression: variables.spec_schedule_timezone.all(x, size(x) <= 64)
      message: 'spec.schedule.timezone: must have at most 64 characters'
      messageExpression: |-
        size(variables.spec_schedule_timezone) == 0 ? '' : [variables.spec_schedule_timezone[0]].map(x, 'spec.schedule.timezone' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have at most 64 characters')[0]
      reason: Invalid
    - expression: variables.spec_schedule_timezone.all(x, x in variables.zones)
      message: 'spec.schedule.timezone: must be an IANA time zone, such as Europe/Paris or UTC'
      messageExpression: |-
        size(variables.spec_schedule_timezone) == 0 ? '' : [variables.spec_schedule_timezone[0]].map(x, 'spec.schedule.timezone' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be an IANA time zone, such as Europe/Paris or UTC')[0]
      reason: Invalid
    - expression: variables.spec.all(x, x.?bootstrapSpec.orValue(dyn(null)) != null)
      message: 'spec: must have the field bootstrapSpec'
      reason: Invalid
    - expression: variables.spec_bootstrapSpec.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.bootstrapSpec: must not be empty'
      reason: Invalid
    - expression: variables.spec_bootstrapSpec.all(x, x.?apiVersion.orValue(dyn(null)) != null)
      message: 'spec.bootstrapSpec: must have the field apiVersion'
      reason: Invalid
    - expression: variables.spec_bootstrapSpec_apiVersion.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.bootstrapSpec.apiVersion: must not be empty'
      reason: Invalid
    - expression: variables.spec_bootstrapSpec_apiVersion.all(x, size(x) <= 317)
      message: 'spec.bootstrapSpec.apiVersion: must have at most 317 characters'
      messageExpression: |-
        size(variables.spec_bootstrapSpec_apiVersion) == 0 ? '' : [variables.spec_bootstrapSpec_apiVersion[0]].map(x, 'spec.bootstrapSpec.apiVersion' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have at most 317 characters')[0]
      reason: Invalid
    - expression: variables.spec_bootstrapSpec_apiVersion.all(x, x.matches('^(bootstrap\\.cluster\\.x-k8s\\.io/|k0smotron\\.io/)[a-z]([-a-z0-9]{0,61}[a-z0-9])?$'))
      message: 'spec.bootstrapSpec.apiVersion: must be group/version, the group being one of bootstrap.cluster.x-k8s.io, k0smotron.io, and the version a name such as v1beta1'
      messageExpression: |-
        size(variables.spec_bootstrapSpec_apiVersion) == 0 ? '' : [variables.spec_bootstrapSpec_apiVersion[0]].map(x, 'spec.bootstrapSpec.apiVersion' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be group/version, the group being one of bootstrap.cluster.x-k8s.io, k0smotron.io, and the version a name such as v1beta1')[0]
      reason: Invalid
    - expression: variables.spec_bootstrapSpec.all(x, x.?kind.orValue(dyn(null)) != null)
      message: 'spec.bootstrapSpec: must have the field kind'
      reason: Invalid
    - expression: variables.spec_bootstrapSpec_kind.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.bootstrapSpec.kind: must not be empty'
      reason: Invalid
    - expression: variables.spec_bootstrapSpec_kind.all(x, size(x) >= 1 && size(x) <= 63)
      message: 'spec.bootstrapSpec.kind: must have 1 to 63 characters'
      messageExpression: |-
        size(variables.spec_bootstrapSpec_kind) == 0 ? '' : [variables.spec_bootstrapSpec_kind[0]].map(x, 'spec.bootstrapSpec.kind' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have 1 to 63 characters')[0]
      reason: Invalid
    - expression: variables.spec.all(x, x.?infrastructureSpec.orValue(dyn(null)) != null)
      message: 'spec: must have the field infrastructureSpec'
      reason: Invalid
    - expression: variables.spec_infrastructureSpec.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.infrastructureSpec: must not be empty'
      reason: Invalid
    - expression: variables.spec_infrastructureSpec.all(x, x.?apiVersion.orValue(dyn(null)) != null)
      message: 'spec.infrastructureSpec: must have the field apiVersion'
      reason: Invalid
    - expression: variables.spec_infrastructureSpec_apiVersion.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.infrastructureSpec.apiVersion: must not be empty'
      reason: Invalid
    - expression: variables.spec_infrastructureSpec_apiVersion.all(x, size(x) <= 317)
      message: 'spec.infrastructureSpec.apiVersion: must have at most 317 characters'
      messageExpression: |-
        size(variables.spec_infrastructureSpec_apiVersion) == 0 ? '' : [variables.spec_infrastructureSpec_apiVersion[0]].map(x, 'spec.infrastructureSpec.apiVersion' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have at most 317 characters')[0]
      reason: Invalid
    - expression: variables.spec_infrastructureSpec_apiVersion.all(x, x.matches('^(infrastructure\\.cluster\\.x-k8s\\.io/|k0smotron\\.io/)[a-z]([-a-z0-9]{0,61}[a-z0-9])?$'))
      message: 'spec.infrastructureSpec.apiVersion: must be group/version, the group being one of infrastructure.cluster.x-k8s.io, k0smotron.io, and the version a name such as v1beta1'
      messageExpression: |-
        size(variables.spec_infrastructureSpec_apiVersion) == 0 ? '' : [variables.spec_infrastructureSpec_apiVersion[0]].map(x, 'spec.infrastructureSpec.apiVersion' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be group/version, the group being one of infrastructure.cluster.x-k8s.io, k0smotron.io, and the version a name such as v1beta1')[0]
      reason: Invalid
    - expression: variables.spec_infrastructureSpec.all(x, x.?kind.orValue(dyn(null)) != null)
      message: 'spec.infrastructureSpec: must have the field kind'
      reason: Invalid
    - expression: variables.spec_infrastructureSpec_kind.all(x, !(x in [dyn(''), dyn([])]))
      message: 'spec.infrastructureSpec.kind: must not be empty'
      reason: Invalid
    - expression: variables.spec_infrastructureSpec_kind.all(x, size(x) >= 1 && size(x) <= 63)
      message: 'spec.infrastructureSpec.kind: must have 1 to 63 characters'
      messageExpression: |-
        size(variables.spec_infrastructureSpec_kind) == 0 ? '' : [variables.spec_infrastructureSpec_kind[0]].map(x, 'spec.infrastructureSpec.kind' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have 1 to 63 characters')[0]
      reason: Invalid
    - expression: variables.spec_machineTemplate_labels.all(x, size(x) <= 256)
      message: 'spec.machineTemplate.labels: must have at most 256 items'
      reason: Invalid
    - expression: size(variables.spec_machineTemplate_labels_key__invalid) == 0
      message: 'spec.machineTemplate.labels{key}: must have at most 317 characters'
      messageExpression: |-
        size(variables.spec_machineTemplate_labels_key__invalid) == 0 ? '' : [variables.spec_machineTemplate_labels_key__invalid[0]].map(x, 'spec.machineTemplate.labels[' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ']' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have at most 317 characters')[0]
      reason: Invalid
    - expression: size(variables.spec_machineTemplate_labels_key__invalid2) == 0
      message: |-
        spec.machineTemplate.labels{key}: must be a qualified name: up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end, after an optional lower-case prefix such as example.com/
      messageExpression: |-
        size(variables.spec_machineTemplate_labels_key__invalid2) == 0 ? '' : [variables.spec_machineTemplate_labels_key__invalid2[0]].map(x, 'spec.machineTemplate.labels[' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ']' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be a qualified name: up to 63 letters, digits, \'-\', \'_\' and \'.\', with a letter or digit at each end, after an optional lower-case prefix such as example.com/')[0]
      reason: Invalid
    - expression: size(variables.spec_machineTemplate_labels_key__invalid3) == 0
      message: 'spec.machineTemplate.labels{key}: must not start with a reserved prefix (kubernetes.io/, k8s.io/, cluster.x-k8s.io/, 5spot.finos.org/); use a prefix of your own'
      messageExpression: |-
        size(variables.spec_machineTemplate_labels_key__invalid3) == 0 ? '' : [variables.spec_machineTemplate_labels_key__invalid3[0]].map(x, 'spec.machineTemplate.labels[' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ']' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must not start with a reserved prefix (kubernetes.io/, k8s.io/, cluster.x-k8s.io/, 5spot.finos.org/); use a prefix of your own')[0]
      reason: Invalid
    - expression: size(variables.spec_machineTemplate_labels__invalid) == 0
      message: 'spec.machineTemplate.labels{}: must have at most 63 characters'
      messageExpression: |-
        size(variables.spec_machineTemplate_labels__invalid) == 0 ? '' : [variables.spec_machineTemplate_labels__invalid[0]].map(x, 'spec.machineTemplate.labels[' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ']' + ': ' + strings.quote(size(variables.spec_machineTemplate_labels[0][x]) > 64 ? variables.spec_machineTemplate_labels[0][x].substring(0, 64) + '...' : variables.spec_machineTemplate_labels[0][x]) + ' must have at most 63 characters')[0]
      reason: Invalid
    - expression: size(variables.spec_machineTemplate_labels__invalid2) == 0
      message: |-
        spec.machineTemplate.labels{}: must be a label value: ASCII letters, digits, '-', '_' and '.', with a letter or digit at each end
      messageExpression: |-
        size(variables.spec_machineTemplate_labels__invalid2) == 0 ? '' : [variables.spec_machineTemplate_labels__invalid2[0]].map(x, 'spec.machineTemplate.labels[' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ']' + ': ' + strings.quote(size(variables.spec_machineTemplate_labels[0][x]) > 64 ? variables.spec_machineTemplate_labels[0][x].substring(0, 64) + '...' : variables.spec_machineTemplate_labels[0][x]) + ' must be a label value: ASCII letters, digits, \'-\', \'_\' and \'.\', with a letter or digit at each end')[0]
      reason: Invalid
    - expression: variables.spec_machineTemplate_annotations.all(x, size(x) <= 256)
      message: 'spec.machineTemplate.annotations: must have at most 256 items'
      reason: Invalid
    - expression: size(variables.spec_machineTemplate_annotations_key__invalid) == 0
      message: 'spec.machineTemplate.annotations{key}: must have at most 317 characters'
      messageExpression: |-
        size(variables.spec_machineTemplate_annotations_key__invalid) == 0 ? '' : [variables.spec_machineTemplate_annotations_key__invalid[0]].map(x, 'spec.machineTemplate.annotations[' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ']' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have at most 317 characters')[0]
      reason: Invalid
    - expression: size(variables.spec_machineTemplate_annotations_key__invalid2) == 0
      message: |-
        spec.machineTemplate.annotations{key}: must be an annotation key: up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end, after an optional prefix such as example.com/
      messageExpression: |-
        size(variables.spec_machineTemplate_annotations_key__invalid2) == 0 ? '' : [variables.spec_machineTemplate_annotations_key__invalid2[0]].map(x, 'spec.machineTemplate.annotations[' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ']' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be an annotation key: up to 63 letters, digits, \'-\', \'_\' and \'.\', with a letter or digit at each end, after an optional prefix such as example.com/')[0]
      reason: Invalid
    - expression: size(variables.spec_machineTemplate_annotations_key__invalid3) == 0
      message: 'spec.machineTemplate.annotations{key}: must not start with a reserved prefix (kubernetes.io/, k8s.io/, cluster.x-k8s.io/, 5spot.finos.org/); use a prefix of your own'
      messageExpression: |-
        size(variables.spec_machineTemplate_annotations_key__invalid3) == 0 ? '' : [variables.spec_machineTemplate_annotations_key__invalid3[0]].map(x, 'spec.machineTemplate.annotations[' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ']' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must not start with a reserved prefix (kubernetes.io/, k8s.io/, cluster.x-k8s.io/, 5spot.finos.org/); use a prefix of your own')[0]
      reason: Invalid
    - expression: size(variables.spec_machineTemplate_annotations__invalid) == 0
      message: 'spec.machineTemplate.annotations{}: must be a string'
      messageExpression: |-
        size(variables.spec_machineTemplate_annotations__invalid) == 0 ? '' : [variables.spec_machineTemplate_annotations__invalid[0]].map(x, 'spec.machineTemplate.annotations[' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ']' + ': ' + strings.quote(size(variables.spec_machineTemplate_annotations[0][x]) > 64 ? variables.spec_machineTemplate_annotations[0][x].substring(0, 64) + '...' : variables.spec_machineTemplate_annotations[0][x]) + ' must be a string')[0]
      reason: Invalid
    - expression: variables.spec_machineTemplate_annotations.all(x, x.map(k, x[k] != null, size(bytes(k)) + size(bytes(x[k]))).sum() <= 262144)
      message: 'spec.machineTemplate.annotations: must have at most 256 KiB in all'
      reason: Invalid
    - expression: variables.spec_killIfCommands.all(x, size(x) <= 100)
      message: 'spec.killIfCommands: must have at most 100 items'
      reason: Invalid
    - expression: size(variables.spec_killIfCommands__invalid) == 0
      message: 'spec.killIfCommands[]: must have 1 to 256 characters'
      messageExpression: |-
        size(variables.spec_killIfCommands__invalid) == 0 ? '' : [variables.spec_killIfCommands__invalid[0]].map(x, 'spec.killIfCommands[' + string(variables.spec_killIfCommands[0].indexOf(x)) + ']' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have 1 to 256 characters')[0]
      reason: Invalid
    - expression: variables.spec_nodeTaints.all(x, size(x) <= 128)
      message: 'spec.nodeTaints: must have at most 128 items'
      reason: Invalid
    - expression: variables.spec_nodeTaints.all(x, [x.map(item, [item.?key.orValue(dyn(null)), item.?effect.orValue(dyn(null))])].all(keys, keys.all(a, keys.exists_one(b, a == b))))
      message: 'spec.nodeTaints: must have no two items with the same key and effect; remove the repeat'
      reason: Invalid
    - expression: size(variables.spec_nodeTaints__invalid) == 0
      message: 'spec.nodeTaints[]: must have the field key'
      messageExpression: |-
        size(variables.spec_nodeTaints__invalid) == 0 ? '' : [variables.spec_nodeTaints__invalid[0]].map(x, 'spec.nodeTaints[' + string(variables.spec_nodeTaints[0].indexOf(x)) + ']' + ': must have the field key')[0]
      reason: Invalid
    - expression: size(variables.spec_nodeTaints_key_invalid) == 0
      message: 'spec.nodeTaints[].key: must not be empty'
      messageExpression: |-
        size(variables.spec_nodeTaints_key_invalid) == 0 ? '' : [variables.spec_nodeTaints_key_invalid[0]].map(x, 'spec.nodeTaints[' + string(variables.spec_nodeTaints[0].indexOf(x)) + ']' + '.key' + ': must not be empty')[0]
      reason: Invalid
    - expression: size(variables.spec_nodeTaints_key_invalid2) == 0
      message: 'spec.nodeTaints[].key: must have at most 317 characters'
      messageExpression: |-
        size(variables.spec_nodeTaints_key_invalid2) == 0 ? '' : [variables.spec_nodeTaints_key_invalid2[0]].map(x, 'spec.nodeTaints[' + string(variables.spec_nodeTaints[0].indexOf(x)) + ']' + '.key' + ': ' + strings.quote(size(x.?key.orValue(dyn(null))) > 64 ? x.?key.orValue(dyn(null)).substring(0, 64) + '...' : x.?key.orValue(dyn(null))) + ' must have at most 317 characters')[0]
      reason: Invalid
    - expression: size(variables.spec_nodeTaints_key_invalid3) == 0
      message: |-
        spec.nodeTaints[].key: must be a qualified name: up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end, after an optional lower-case prefix such as example.com/
      messageExpression: |-
        size(variables.spec_nodeTaints_key_invalid3) == 0 ? '' : [variables.spec_nodeTaints_key_invalid3[0]].map(x, 'spec.nodeTaints[' + string(variables.spec_nodeTaints[0].indexOf(x)) + ']' + '.key' + ': ' + strings.quote(size(x.?key.orValue(dyn(null))) > 64 ? x.?key.orValue(dyn(null)).substring(0, 64) + '...' : x.?key.orValue(dyn(null))) + ' must be a qualified name: up to 63 letters, digits, \'-\', \'_\' and \'.\', with a letter or digit at each end, after an optional lower-case prefix such as example.com/')[0]
      reason: Invalid
    - expression: size(variables.spec_nodeTaints_key_invalid4) == 0
      message: 'spec.nodeTaints[].key: must not start with a reserved prefix (5spot.finos.org/, kubernetes.io/, node.kubernetes.io/, node-role.kubernetes.io/); use a prefix of your own'
      messageExpression: |-
        size(variables.spec_nodeTaints_key_invalid4) == 0 ? '' : [variables.spec_nodeTaints_key_invalid4[0]].map(x, 'spec.nodeTaints[' + string(variables.spec_nodeTaints[0].indexOf(x)) + ']' + '.key' + ': ' + strings.quote(size(x.?key.orValue(dyn(null))) > 64 ? x.?key.orValue(dyn(null)).substring(0, 64) + '...' : x.?key.orValue(dyn(null))) + ' must not start with a reserved prefix (5spot.finos.org/, kubernetes.io/, node.kubernetes.io/, node-role.kubernetes.io/); use a prefix of your own')[0]
      reason: Invalid
    - expression: size(variables.spec_nodeTaints_value_invalid) == 0
      message: 'spec.nodeTaints[].value: must have at most 63 characters'
      messageExpression: |-
        size(variables.spec_nodeTaints_value_invalid) == 0 ? '' : [variables.spec_nodeTaints_value_invalid[0]].map(x, 'spec.nodeTaints[' + string(variables.spec_nodeTaints[0].indexOf(x)) + ']' + '.value' + ': ' + strings.quote(size(x.?value.orValue(dyn(null))) > 64 ? x.?value.orValue(dyn(null)).substring(0, 64) + '...' : x.?value.orValue(dyn(null))) + ' must have at most 63 characters')[0]
      reason: Invalid
    - expression: size(variables.spec_nodeTaints_value_invalid2) == 0
      message: |-
        spec.nodeTaints[].value: must be a label value: ASCII letters, digits, '-', '_' and '.', with a letter or digit at each end
      messageExpression: |-
        size(variables.spec_nodeTaints_value_invalid2) == 0 ? '' : [variables.spec_nodeTaints_value_invalid2[0]].map(x, 'spec.nodeTaints[' + string(variables.spec_nodeTaints[0].indexOf(x)) + ']' + '.value' + ': ' + strings.quote(size(x.?value.orValue(dyn(null))) > 64 ? x.?value.orValue(dyn(null)).substring(0, 64) + '...' : x.?value.orValue(dyn(null))) + ' must be a label value: ASCII letters, digits, \'-\', \'_\' and \'.\', with a letter or digit at each end')[0]
      reason: Invalid
    - expression: size(variables.spec_nodeTaints__invalid2) == 0
      message: 'spec.nodeTaints[]: must have the field effect'
      messageExpression: |-
        size(variables.spec_nodeTaints__invalid2) == 0 ? '' : [variables.spec_nodeTaints__invalid2[0]].map(x, 'spec.nodeTaints[' + string(variables.spec_nodeTaints[0].indexOf(x)) + ']' + ': must have the field effect')[0]
      reason: Invalid
    - expression: size(variables.spec_nodeTaints_effect_invalid) == 0
      message: 'spec.nodeTaints[].effect: must not be empty'
      messageExpression: |-
        size(variables.spec_nodeTaints_effect_invalid) == 0 ? '' : [variables.spec_nodeTaints_effect_invalid[0]].map(x, 'spec.nodeTaints[' + string(variables.spec_nodeTaints[0].indexOf(x)) + ']' + '.effect' + ': must not be empty')[0]
      reason: Invalid
    - expression: size(variables.spec_nodeTaints_effect_invalid2) == 0
      message: 'spec.nodeTaints[].effect: must be one of NoSchedule, PreferNoSchedule, NoExecute'
      messageExpression: |-
        size(variables.spec_nodeTaints_effect_invalid2) == 0 ? '' : [variables.spec_nodeTaints_effect_invalid2[0]].map(x, 'spec.nodeTaints[' + string(variables.spec_nodeTaints[0].indexOf(x)) + ']' + '.effect' + ': ' + strings.quote(size(x.?effect.orValue(dyn(null))) > 64 ? x.?effect.orValue(dyn(null)).substring(0, 64) + '...' : x.?effect.orValue(dyn(null))) + ' must be one of NoSchedule, PreferNoSchedule, NoExecute')[0]
      reason: Invalid
    - expression: size(variables.spec_nodeTaints_timeAdded_invalid) == 0
      message: 'spec.nodeTaints[].timeAdded: must have at most 64 characters'
      messageExpression: |-
        size(variables.spec_nodeTaints_timeAdded_invalid) == 0 ? '' : [variables.spec_nodeTaints_timeAdded_invalid[0]].map(x, 'spec.nodeTaints[' + string(variables.spec_nodeTaints[0].indexOf(x)) + ']' + '.timeAdded' + ': ' + strings.quote(size(x.?timeAdded.orValue(dyn(null))) > 64 ? x.?timeAdded.orValue(dyn(null)).substring(0, 64) + '...' : x.?timeAdded.orValue(dyn(null))) + ' must have at most 64 characters')[0]
      reason: Invalid
    - expression: size(variables.spec_nodeTaints_timeAdded_invalid2) == 0
      message: 'spec.nodeTaints[].timeAdded: must be an RFC 3339 time with a zone, such as 2027-01-01T12:00:00Z'
      messageExpression: |-
        size(variables.spec_nodeTaints_timeAdded_invalid2) == 0 ? '' : [variables.spec_nodeTaints_timeAdded_invalid2[0]].map(x, 'spec.nodeTaints[' + string(variables.spec_nodeTaints[0].indexOf(x)) + ']' + '.timeAdded' + ': ' + strings.quote(size(x.?timeAdded.orValue(dyn(null))) > 64 ? x.?timeAdded.orValue(dyn(null)).substring(0, 64) + '...' : x.?timeAdded.orValue(dyn(null))) + ' must be an RFC 3339 time with a zone, such as 2027-01-01T12:00:00Z')[0]
      reason: Invalid
    - expression: variables.spec_gracefulShutdownTimeout.all(x, size(x) <= 64)
      message: 'spec.gracefulShutdownTimeout: must have at most 64 characters'
      messageExpression: |-
        size(variables.spec_gracefulShutdownTimeout) == 0 ? '' : [variables.spec_gracefulShutdownTimeout[0]].map(x, 'spec.gracefulShutdownTimeout' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have at most 64 characters')[0]
      reason: Invalid
    - expression: variables.spec_gracefulShutdownTimeout.all(x, size(x) <= 64 && x.matches('^\\+?((0*\\d{1,5}(\\.\\d*)?|\\.\\d+)h|(0*\\d{1,7}(\\.\\d*)?|\\.\\d+)m|(0*\\d{1,9}(\\.\\d*)?|\\.\\d+)s|(0*\\d{1,12}(\\.\\d*)?|\\.\\d+)ms|(0*\\d{1,15}(\\.\\d*)?|\\.\\d+)[u\\x{b5}\\x{3bc}]s|(0*\\d{1,18}(\\.\\d*)?|\\.\\d+)ns)+$') && duration(x) > duration('0s') && duration(x) <= duration('24h'))
      message: 'spec.gracefulShutdownTimeout: must be a duration above zero and up to 24h, written with the units h, m, s and ms, as in 1h30m'
      messageExpression: |-
        size(variables.spec_gracefulShutdownTimeout) == 0 ? '' : [variables.spec_gracefulShutdownTimeout[0]].map(x, 'spec.gracefulShutdownTimeout' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be a duration above zero and up to 24h, written with the units h, m, s and ms, as in 1h30m')[0]
      reason: Invalid
    - expression: variables.spec_nodeDrainTimeout.all(x, size(x) <= 64)
      message: 'spec.nodeDrainTimeout: must have at most 64 characters'
      messageExpression: |-
        size(variables.spec_nodeDrainTimeout) == 0 ? '' : [variables.spec_nodeDrainTimeout[0]].map(x, 'spec.nodeDrainTimeout' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must have at most 64 characters')[0]
      reason: Invalid
    - expression: variables.spec_nodeDrainTimeout.all(x, size(x) <= 64 && x.matches('^\\+?((0*\\d{1,5}(\\.\\d*)?|\\.\\d+)h|(0*\\d{1,7}(\\.\\d*)?|\\.\\d+)m|(0*\\d{1,9}(\\.\\d*)?|\\.\\d+)s|(0*\\d{1,12}(\\.\\d*)?|\\.\\d+)ms|(0*\\d{1,15}(\\.\\d*)?|\\.\\d+)[u\\x{b5}\\x{3bc}]s|(0*\\d{1,18}(\\.\\d*)?|\\.\\d+)ns)+$') && duration(x) > duration('0s') && duration(x) <= duration('24h'))
      message: 'spec.nodeDrainTimeout: must be a duration above zero and up to 24h, written with the units h, m, s and ms, as in 1h30m'
      messageExpression: |-
        size(variables.spec_nodeDrainTimeout) == 0 ? '' : [variables.spec_nodeDrainTimeout[0]].map(x, 'spec.nodeDrainTimeout' + ': ' + strings.quote(size(x) > 64 ? x.substring(0, 64) + '...' : x) + ' must be a duration above zero and up to 24h, written with the units h, m, s and ms, as in 1h30m')[0]
      reason: Invalid
  variables:
    - expression: |-
        [dyn(object)].filter(v, v != null && (dyn(oldObject) == null || ['spec'].exists(k, v[?k] != dyn(oldObject)[?k])))
      name: the_object
    - expression: '[dyn(object).?spec.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.orValue(dyn(null)))'
      name: spec
    - expression: '[dyn(object).?spec.?clusterName.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?clusterName.orValue(dyn(null)))'
      name: spec_clusterName
    - expression: '[dyn(object).?spec.?killSwitch.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?killSwitch.orValue(dyn(null)))'
      name: spec_killSwitch
    - expression: '[dyn(object).?spec.?priority.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?priority.orValue(dyn(null)))'
      name: spec_priority
    - expression: '[dyn(object).?spec.?schedule.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?schedule.orValue(dyn(null)))'
      name: spec_schedule
    - expression: '[dyn(object).?spec.?schedule.?enabled.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?schedule.?enabled.orValue(dyn(null)))'
      name: spec_schedule_enabled
    - expression: '[dyn(object).?spec.?schedule.?daysOfWeek.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?schedule.?daysOfWeek.orValue(dyn(null)))'
      name: spec_schedule_daysOfWeek
    - expression: 'size(variables.spec_schedule_daysOfWeek) == 0 ? [] : variables.spec_schedule_daysOfWeek[0]'
      name: spec_schedule_daysOfWeek_items
    - expression: variables.spec_schedule_daysOfWeek_items.filter(x, !((size(x) <= 128)))
      name: spec_schedule_daysOfWeek__invalid
    - expression: '[dyn(oldObject).?spec.?schedule.?daysOfWeek.orValue(dyn(null))].map(v, type(v) == list ? v : [])'
      name: spec_schedule_daysOfWeek_old
    - expression: 'size(variables.spec_schedule_daysOfWeek) == 0 ? [] : variables.spec_schedule_daysOfWeek[0].filter(x, !(x in variables.spec_schedule_daysOfWeek_old[0]))'
      name: spec_schedule_daysOfWeek_new
    - expression: variables.spec_schedule_daysOfWeek_new.filter(x, !((x.matches('^[ \\t]*(sun|mon|tue|wed|thu|fri|sat)[ \\t]*(-[ \\t]*(sun|mon|tue|wed|thu|fri|sat)[ \\t]*)?(,[ \\t]*(sun|mon|tue|wed|thu|fri|sat)[ \\t]*(-[ \\t]*(sun|mon|tue|wed|thu|fri|sat)[ \\t]*)?)*$'))))
      name: spec_schedule_daysOfWeek__invalid2
    - expression: '[dyn(object).?spec.?schedule.?hoursOfDay.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?schedule.?hoursOfDay.orValue(dyn(null)))'
      name: spec_schedule_hoursOfDay
    - expression: 'size(variables.spec_schedule_hoursOfDay) == 0 ? [] : variables.spec_schedule_hoursOfDay[0]'
      name: spec_schedule_hoursOfDay_items
    - expression: variables.spec_schedule_hoursOfDay_items.filter(x, !((size(x) <= 128)))
      name: spec_schedule_hoursOfDay__invalid
    - expression: '[dyn(oldObject).?spec.?schedule.?hoursOfDay.orValue(dyn(null))].map(v, type(v) == list ? v : [])'
      name: spec_schedule_hoursOfDay_old
    - expression: 'size(variables.spec_schedule_hoursOfDay) == 0 ? [] : variables.spec_schedule_hoursOfDay[0].filter(x, !(x in variables.spec_schedule_hoursOfDay_old[0]))'
      name: spec_schedule_hoursOfDay_new
    - expression: variables.spec_schedule_hoursOfDay_new.filter(x, !((x.matches('^[ \\t]*([01]?\\d|2[0-3])[ \\t]*(-[ \\t]*([01]?\\d|2[0-3])[ \\t]*)?(,[ \\t]*([01]?\\d|2[0-3])[ \\t]*(-[ \\t]*([01]?\\d|2[0-3])[ \\t]*)?)*$'))))
      name: spec_schedule_hoursOfDay__invalid2
    - expression: '[dyn(object).?spec.?schedule.?cron.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?schedule.?cron.orValue(dyn(null)))'
      name: spec_schedule_cron
    - expression: '[dyn(object).?spec.?schedule.?timezone.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?schedule.?timezone.orValue(dyn(null)))'
      name: spec_schedule_timezone
    - expression: |-
        ['Africa/Abidjan', 'Africa/Accra', 'Africa/Addis_Ababa', 'Africa/Algiers', 'Africa/Asmara', 'Africa/Asmera', 'Africa/Bamako', 'Africa/Bangui', 'Africa/Banjul', 'Africa/Bissau', 'Africa/Blantyre', 'Africa/Brazzaville', 'Africa/Bujumbura', 'Africa/Cairo', 'Africa/Casablanca', 'Africa/Ceuta', 'Africa/Conakry', 'Africa/Dakar', 'Africa/Dar_es_Salaam', 'Africa/Djibouti', 'Africa/Douala', 'Africa/El_Aaiun', 'Africa/Freetown', 'Africa/Gaborone', 'Africa/Harare', 'Africa/Johannesburg', 'Africa/Juba', 'Africa/Kampala', 'Africa/Khartoum', 'Africa/Kigali', 'Africa/Kinshasa', 'Africa/Lagos', 'Africa/Libreville', 'Africa/Lome', 'Africa/Luanda', 'Africa/Lubumbashi', 'Africa/Lusaka', 'Africa/Malabo', 'Africa/Maputo', 'Africa/Maseru', 'Africa/Mbabane', 'Africa/Mogadishu', 'Africa/Monrovia', 'Africa/Nairobi', 'Africa/Ndjamena', 'Africa/Niamey', 'Africa/Nouakchott', 'Africa/Ouagadougou', 'Africa/Porto-Novo', 'Africa/Sao_Tome', 'Africa/Timbuktu', 'Africa/Tripoli', 'Africa/Tunis', 'Africa/Windhoek', 'America/Adak', 'America/Anchorage', 'America/Anguilla', 'America/Antigua', 'America/Araguaina', 'America/Argentina/Buenos_Aires', 'America/Argentina/Catamarca', 'America/Argentina/ComodRivadavia', 'America/Argentina/Cordoba', 'America/Argentina/Jujuy', 'America/Argentina/La_Rioja', 'America/Argentina/Mendoza', 'America/Argentina/Rio_Gallegos', 'America/Argentina/Salta', 'America/Argentina/San_Juan', 'America/Argentina/San_Luis', 'America/Argentina/Tucuman', 'America/Argentina/Ushuaia', 'America/Aruba', 'America/Asuncion', 'America/Atikokan', 'America/Atka', 'America/Bahia', 'America/Bahia_Banderas', 'America/Barbados', 'America/Belem', 'America/Belize', 'America/Blanc-Sablon', 'America/Boa_Vista', 'America/Bogota', 'America/Boise', 'America/Buenos_Aires', 'America/Cambridge_Bay', 'America/Campo_Grande', 'America/Cancun', 'America/Caracas', 'America/Catamarca', 'America/Cayenne', 'America/Cayman', 'America/Chicago', 'America/Chihuahua', 'America/Ciudad_Juarez', 'America/Coral_Harbour', 'America/Cordoba', 'America/Costa_Rica', 'America/Coyhaique', 'America/Creston', 'America/Cuiaba', 'America/Curacao', 'America/Danmarkshavn', 'America/Dawson', 'America/Dawson_Creek', 'America/Denver', 'America/Detroit', 'America/Dominica', 'America/Edmonton', 'America/Eirunepe', 'America/El_Salvador', 'America/Ensenada', 'America/Fort_Nelson', 'America/Fort_Wayne', 'America/Fortaleza', 'America/Glace_Bay', 'America/Godthab', 'America/Goose_Bay', 'America/Grand_Turk', 'America/Grenada', 'America/Guadeloupe', 'America/Guatemala', 'America/Guayaquil', 'America/Guyana', 'America/Halifax', 'America/Havana', 'America/Hermosillo', 'America/Indiana/Indianapolis', 'America/Indiana/Knox', 'America/Indiana/Marengo', 'America/Indiana/Petersburg', 'America/Indiana/Tell_City', 'America/Indiana/Vevay', 'America/Indiana/Vincennes', 'America/Indiana/Winamac', 'America/Indianapolis', 'America/Inuvik', 'America/Iqaluit', 'America/Jamaica', 'America/Jujuy', 'America/Juneau', 'America/Kentucky/Louisville', 'America/Kentucky/Monticello', 'America/Knox_IN', 'America/Kralendijk', 'America/La_Paz', 'America/Lima', 'America/Los_Angeles', 'America/Louisville', 'America/Lower_Princes', 'America/Maceio', 'America/Managua', 'America/Manaus', 'America/Marigot', 'America/Martinique', 'America/Matamoros', 'America/Mazatlan', 'America/Mendoza', 'America/Menominee', 'America/Merida', 'America/Metlakatla', 'America/Mexico_City', 'America/Miquelon', 'America/Moncton', 'America/Monterrey', 'America/Montevideo', 'America/Montreal', 'America/Montserrat', 'America/Nassau', 'America/New_York', 'America/Nipigon', 'America/Nome', 'America/Noronha', 'America/North_Dakota/Beulah', 'America/North_Dakota/Center', 'America/North_Dakota/New_Salem', 'America/Nuuk', 'America/Ojinaga', 'America/Panama', 'America/Pangnirtung', 'America/Paramaribo', 'America/Phoenix', 'America/Port-au-Prince', 'America/Port_of_Spain', 'America/Porto_Acre', 'America/Porto_Velho', 'America/Puerto_Rico', 'America/Punta_Arenas', 'America/Rainy_River', 'America/Rankin_Inlet', 'America/Recife', 'America/Regina', 'America/Resolute', 'America/Rio_Branco', 'America/Rosario', 'America/Santa_Isabel', 'America/Santarem', 'America/Santiago', 'America/Santo_Domingo', 'America/Sao_Paulo', 'America/Scoresbysund', 'America/Shiprock', 'America/Sitka', 'America/St_Barthelemy', 'America/St_Johns', 'America/St_Kitts', 'America/St_Lucia', 'America/St_Thomas', 'America/St_Vincent', 'America/Swift_Current', 'America/Tegucigalpa', 'America/Thule', 'America/Thunder_Bay', 'America/Tijuana', 'America/Toronto', 'America/Tortola', 'America/Vancouver', 'America/Virgin', 'America/Whitehorse', 'America/Winnipeg', 'America/Yakutat', 'America/Yellowknife', 'Antarctica/Casey', 'Antarctica/Davis', 'Antarctica/DumontDUrville', 'Antarctica/Macquarie', 'Antarctica/Mawson', 'Antarctica/McMurdo', 'Antarctica/Palmer', 'Antarctica/Rothera', 'Antarctica/South_Pole', 'Antarctica/Syowa', 'Antarctica/Troll', 'Antarctica/Vostok', 'Arctic/Longyearbyen', 'Asia/Aden', 'Asia/Almaty', 'Asia/Amman', 'Asia/Anadyr', 'Asia/Aqtau', 'Asia/Aqtobe', 'Asia/Ashgabat', 'Asia/Ashkhabad', 'Asia/Atyrau', 'Asia/Baghdad', 'Asia/Bahrain', 'Asia/Baku', 'Asia/Bangkok', 'Asia/Barnaul', 'Asia/Beirut', 'Asia/Bishkek', 'Asia/Brunei', 'Asia/Calcutta', 'Asia/Chita', 'Asia/Choibalsan', 'Asia/Chongqing', 'Asia/Chungking', 'Asia/Colombo', 'Asia/Dacca', 'Asia/Damascus', 'Asia/Dhaka', 'Asia/Dili', 'Asia/Dubai', 'Asia/Dushanbe', 'Asia/Famagusta', 'Asia/Gaza', 'Asia/Harbin', 'Asia/Hebron', 'Asia/Ho_Chi_Minh', 'Asia/Hong_Kong', 'Asia/Hovd', 'Asia/Irkutsk', 'Asia/Istanbul', 'Asia/Jakarta', 'Asia/Jayapura', 'Asia/Jerusalem', 'Asia/Kabul', 'Asia/Kamchatka', 'Asia/Karachi', 'Asia/Kashgar', 'Asia/Kathmandu', 'Asia/Katmandu', 'Asia/Khandyga', 'Asia/Kolkata', 'Asia/Krasnoyarsk', 'Asia/Kuala_Lumpur', 'Asia/Kuching', 'Asia/Kuwait', 'Asia/Macao', 'Asia/Macau', 'Asia/Magadan', 'Asia/Makassar', 'Asia/Manila', 'Asia/Muscat', 'Asia/Nicosia', 'Asia/Novokuznetsk', 'Asia/Novosibirsk', 'Asia/Omsk', 'Asia/Oral', 'Asia/Phnom_Penh', 'Asia/Pontianak', 'Asia/Pyongyang', 'Asia/Qatar', 'Asia/Qostanay', 'Asia/Qyzylorda', 'Asia/Rangoon', 'Asia/Riyadh', 'Asia/Saigon', 'Asia/Sakhalin', 'Asia/Samarkand', 'Asia/Seoul', 'Asia/Shanghai', 'Asia/Singapore', 'Asia/Srednekolymsk', 'Asia/Taipei', 'Asia/Tashkent', 'Asia/Tbilisi', 'Asia/Tehran', 'Asia/Tel_Aviv', 'Asia/Thimbu', 'Asia/Thimphu', 'Asia/Tokyo', 'Asia/Tomsk', 'Asia/Ujung_Pandang', 'Asia/Ulaanbaatar', 'Asia/Ulan_Bator', 'Asia/Urumqi', 'Asia/Ust-Nera', 'Asia/Vientiane', 'Asia/Vladivostok', 'Asia/Yakutsk', 'Asia/Yangon', 'Asia/Yekaterinburg', 'Asia/Yerevan', 'Atlantic/Azores', 'Atlantic/Bermuda', 'Atlantic/Canary', 'Atlantic/Cape_Verde', 'Atlantic/Faeroe', 'Atlantic/Faroe', 'Atlantic/Jan_Mayen', 'Atlantic/Madeira', 'Atlantic/Reykjavik', 'Atlantic/South_Georgia', 'Atlantic/St_Helena', 'Atlantic/Stanley', 'Australia/ACT', 'Australia/Adelaide', 'Australia/Brisbane', 'Australia/Broken_Hill', 'Australia/Canberra', 'Australia/Currie', 'Australia/Darwin', 'Australia/Eucla', 'Australia/Hobart', 'Australia/LHI', 'Australia/Lindeman', 'Australia/Lord_Howe', 'Australia/Melbourne', 'Australia/NSW', 'Australia/North', 'Australia/Perth', 'Australia/Queensland', 'Australia/South', 'Australia/Sydney', 'Australia/Tasmania', 'Australia/Victoria', 'Australia/West', 'Australia/Yancowinna', 'Brazil/Acre', 'Brazil/DeNoronha', 'Brazil/East', 'Brazil/West', 'CET', 'CST6CDT', 'Canada/Atlantic', 'Canada/Central', 'Canada/Eastern', 'Canada/Mountain', 'Canada/Newfoundland', 'Canada/Pacific', 'Canada/Saskatchewan', 'Canada/Yukon', 'Chile/Continental', 'Chile/EasterIsland', 'Cuba', 'EET', 'EST', 'EST5EDT', 'Egypt', 'Eire', 'Etc/GMT', 'Etc/GMT+0', 'Etc/GMT+1', 'Etc/GMT+10', 'Etc/GMT+11', 'Etc/GMT+12', 'Etc/GMT+2', 'Etc/GMT+3', 'Etc/GMT+4', 'Etc/GMT+5', 'Etc/GMT+6', 'Etc/GMT+7', 'Etc/GMT+8', 'Etc/GMT+9', 'Etc/GMT-0', 'Etc/GMT-1', 'Etc/GMT-10', 'Etc/GMT-11', 'Etc/GMT-12', 'Etc/GMT-13', 'Etc/GMT-14', 'Etc/GMT-2', 'Etc/GMT-3', 'Etc/GMT-4', 'Etc/GMT-5', 'Etc/GMT-6', 'Etc/GMT-7', 'Etc/GMT-8', 'Etc/GMT-9', 'Etc/GMT0', 'Etc/Greenwich', 'Etc/UCT', 'Etc/UTC', 'Etc/Universal', 'Etc/Zulu', 'Europe/Amsterdam', 'Europe/Andorra', 'Europe/Astrakhan', 'Europe/Athens', 'Europe/Belfast', 'Europe/Belgrade', 'Europe/Berlin', 'Europe/Bratislava', 'Europe/Brussels', 'Europe/Bucharest', 'Europe/Budapest', 'Europe/Busingen', 'Europe/Chisinau', 'Europe/Copenhagen', 'Europe/Dublin', 'Europe/Gibraltar', 'Europe/Guernsey', 'Europe/Helsinki', 'Europe/Isle_of_Man', 'Europe/Istanbul', 'Europe/Jersey', 'Europe/Kaliningrad', 'Europe/Kiev', 'Europe/Kirov', 'Europe/Kyiv', 'Europe/Lisbon', 'Europe/Ljubljana', 'Europe/London', 'Europe/Luxembourg', 'Europe/Madrid', 'Europe/Malta', 'Europe/Mariehamn', 'Europe/Minsk', 'Europe/Monaco', 'Europe/Moscow', 'Europe/Nicosia', 'Europe/Oslo', 'Europe/Paris', 'Europe/Podgorica', 'Europe/Prague', 'Europe/Riga', 'Europe/Rome', 'Europe/Samara', 'Europe/San_Marino', 'Europe/Sarajevo', 'Europe/Saratov', 'Europe/Simferopol', 'Europe/Skopje', 'Europe/Sofia', 'Europe/Stockholm', 'Europe/Tallinn', 'Europe/Tirane', 'Europe/Tiraspol', 'Europe/Ulyanovsk', 'Europe/Uzhgorod', 'Europe/Vaduz', 'Europe/Vatican', 'Europe/Vienna', 'Europe/Vilnius', 'Europe/Volgograd', 'Europe/Warsaw', 'Europe/Zagreb', 'Europe/Zaporozhye', 'Europe/Zurich', 'GB', 'GB-Eire', 'GMT', 'GMT+0', 'GMT-0', 'GMT0', 'Greenwich', 'HST', 'Hongkong', 'Iceland', 'Indian/Antananarivo', 'Indian/Chagos', 'Indian/Christmas', 'Indian/Cocos', 'Indian/Comoro', 'Indian/Kerguelen', 'Indian/Mahe', 'Indian/Maldives', 'Indian/Mauritius', 'Indian/Mayotte', 'Indian/Reunion', 'Iran', 'Israel', 'Jamaica', 'Japan', 'Kwajalein', 'Libya', 'MET', 'MST', 'MST7MDT', 'Mexico/BajaNorte', 'Mexico/BajaSur', 'Mexico/General', 'NZ', 'NZ-CHAT', 'Navajo', 'PRC', 'PST8PDT', 'Pacific/Apia', 'Pacific/Auckland', 'Pacific/Bougainville', 'Pacific/Chatham', 'Pacific/Chuuk', 'Pacific/Easter', 'Pacific/Efate', 'Pacific/Enderbury', 'Pacific/Fakaofo', 'Pacific/Fiji', 'Pacific/Funafuti', 'Pacific/Galapagos', 'Pacific/Gambier', 'Pacific/Guadalcanal', 'Pacific/Guam', 'Pacific/Honolulu', 'Pacific/Johnston', 'Pacific/Kanton', 'Pacific/Kiritimati', 'Pacific/Kosrae', 'Pacific/Kwajalein', 'Pacific/Majuro', 'Pacific/Marquesas', 'Pacific/Midway', 'Pacific/Nauru', 'Pacific/Niue', 'Pacific/Norfolk', 'Pacific/Noumea', 'Pacific/Pago_Pago', 'Pacific/Palau', 'Pacific/Pitcairn', 'Pacific/Pohnpei', 'Pacific/Ponape', 'Pacific/Port_Moresby', 'Pacific/Rarotonga', 'Pacific/Saipan', 'Pacific/Samoa', 'Pacific/Tahiti', 'Pacific/Tarawa', 'Pacific/Tongatapu', 'Pacific/Truk', 'Pacific/Wake', 'Pacific/Wallis', 'Pacific/Yap', 'Poland', 'Portugal', 'ROC', 'ROK', 'Singapore', 'Turkey', 'UCT', 'US/Alaska', 'US/Aleutian', 'US/Arizona', 'US/Central', 'US/East-Indiana', 'US/Eastern', 'US/Hawaii', 'US/Indiana-Starke', 'US/Michigan', 'US/Mountain', 'US/Pacific', 'US/Samoa', 'UTC', 'Universal', 'W-SU', 'WET', 'Zulu']
      name: zones
    - expression: '[dyn(object).?spec.?bootstrapSpec.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?bootstrapSpec.orValue(dyn(null)))'
      name: spec_bootstrapSpec
    - expression: '[dyn(object).?spec.?bootstrapSpec.?apiVersion.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?bootstrapSpec.?apiVersion.orValue(dyn(null)))'
      name: spec_bootstrapSpec_apiVersion
    - expression: '[dyn(object).?spec.?bootstrapSpec.?kind.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?bootstrapSpec.?kind.orValue(dyn(null)))'
      name: spec_bootstrapSpec_kind
    - expression: '[dyn(object).?spec.?infrastructureSpec.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?infrastructureSpec.orValue(dyn(null)))'
      name: spec_infrastructureSpec
    - expression: '[dyn(object).?spec.?infrastructureSpec.?apiVersion.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?infrastructureSpec.?apiVersion.orValue(dyn(null)))'
      name: spec_infrastructureSpec_apiVersion
    - expression: '[dyn(object).?spec.?infrastructureSpec.?kind.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?infrastructureSpec.?kind.orValue(dyn(null)))'
      name: spec_infrastructureSpec_kind
    - expression: '[dyn(object).?spec.?machineTemplate.?labels.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?machineTemplate.?labels.orValue(dyn(null)))'
      name: spec_machineTemplate_labels
    - expression: 'size(variables.spec_machineTemplate_labels) == 0 ? [] : variables.spec_machineTemplate_labels[0].filter(k, variables.spec_machineTemplate_labels[0][k] != null && variables.spec_machineTemplate_labels[0][k] != dyn(oldObject).?spec.?machineTemplate.?labels[?k].orValue(dyn(null)))'
      name: spec_machineTemplate_labels_new
    - expression: variables.spec_machineTemplate_labels_new.filter(x, !((size(x) <= 317)))
      name: spec_machineTemplate_labels_key__invalid
    - expression: variables.spec_machineTemplate_labels_new.filter(x, !((x.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !x.matches('^[^/]{254}'))))
      name: spec_machineTemplate_labels_key__invalid2
    - expression: variables.spec_machineTemplate_labels_new.filter(x, !((!x.lowerAscii().startsWith('kubernetes.io/') && !x.lowerAscii().startsWith('k8s.io/') && !x.lowerAscii().startsWith('cluster.x-k8s.io/') && !x.lowerAscii().startsWith('5spot.finos.org/'))))
      name: spec_machineTemplate_labels_key__invalid3
    - expression: variables.spec_machineTemplate_labels_new.filter(x, !((size(variables.spec_machineTemplate_labels[0][x]) <= 63)))
      name: spec_machineTemplate_labels__invalid
    - expression: variables.spec_machineTemplate_labels_new.filter(x, !((variables.spec_machineTemplate_labels[0][x].matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))))
      name: spec_machineTemplate_labels__invalid2
    - expression: '[dyn(object).?spec.?machineTemplate.?annotations.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?machineTemplate.?annotations.orValue(dyn(null)))'
      name: spec_machineTemplate_annotations
    - expression: 'size(variables.spec_machineTemplate_annotations) == 0 ? [] : variables.spec_machineTemplate_annotations[0].filter(k, variables.spec_machineTemplate_annotations[0][k] != null && variables.spec_machineTemplate_annotations[0][k] != dyn(oldObject).?spec.?machineTemplate.?annotations[?k].orValue(dyn(null)))'
      name: spec_machineTemplate_annotations_new
    - expression: variables.spec_machineTemplate_annotations_new.filter(x, !((size(x) <= 317)))
      name: spec_machineTemplate_annotations_key__invalid
    - expression: variables.spec_machineTemplate_annotations_new.filter(x, !((x.lowerAscii().matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !x.lowerAscii().matches('^[^/]{254}'))))
      name: spec_machineTemplate_annotations_key__invalid2
    - expression: variables.spec_machineTemplate_annotations_new.filter(x, !((!x.lowerAscii().startsWith('kubernetes.io/') && !x.lowerAscii().startsWith('k8s.io/') && !x.lowerAscii().startsWith('cluster.x-k8s.io/') && !x.lowerAscii().startsWith('5spot.finos.org/'))))
      name: spec_machineTemplate_annotations_key__invalid3
    - expression: variables.spec_machineTemplate_annotations_new.filter(x, !((type(variables.spec_machineTemplate_annotations[0][x]) == string)))
      name: spec_machineTemplate_annotations__invalid
    - expression: '[dyn(object).?spec.?killIfCommands.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?killIfCommands.orValue(dyn(null)))'
      name: spec_killIfCommands
    - expression: 'size(variables.spec_killIfCommands) == 0 ? [] : variables.spec_killIfCommands[0]'
      name: spec_killIfCommands_items
    - expression: variables.spec_killIfCommands_items.filter(x, !((size(x) >= 1 && size(x) <= 256)))
      name: spec_killIfCommands__invalid
    - expression: '[dyn(object).?spec.?nodeTaints.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?nodeTaints.orValue(dyn(null)))'
      name: spec_nodeTaints
    - expression: 'size(variables.spec_nodeTaints) == 0 ? [] : variables.spec_nodeTaints[0]'
      name: spec_nodeTaints_items
    - expression: variables.spec_nodeTaints_items.filter(x, !((x.?key.orValue(dyn(null)) != null)))
      name: spec_nodeTaints__invalid
    - expression: variables.spec_nodeTaints_items.filter(x, !([x.?key.orValue(dyn(null))].all(x1, x1 == null || ((!(x1 in [dyn(''), dyn([])]))))))
      name: spec_nodeTaints_key_invalid
    - expression: variables.spec_nodeTaints_items.filter(x, !([x.?key.orValue(dyn(null))].all(x1, x1 == null || ((size(x1) <= 317)))))
      name: spec_nodeTaints_key_invalid2
    - expression: '[dyn(oldObject).?spec.?nodeTaints.orValue(dyn(null))].map(v, type(v) == list ? v : [])'
      name: spec_nodeTaints_old
    - expression: 'size(variables.spec_nodeTaints) == 0 ? [] : variables.spec_nodeTaints[0].filter(x, !(x in variables.spec_nodeTaints_old[0]))'
      name: spec_nodeTaints_new
    - expression: variables.spec_nodeTaints_new.filter(x, !([x.?key.orValue(dyn(null))].all(x1, x1 == null || ((x1.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !x1.matches('^[^/]{254}'))))))
      name: spec_nodeTaints_key_invalid3
    - expression: variables.spec_nodeTaints_new.filter(x, !([x.?key.orValue(dyn(null))].all(x1, x1 == null || ((!x1.lowerAscii().startsWith('5spot.finos.org/') && !x1.lowerAscii().startsWith('kubernetes.io/') && !x1.lowerAscii().startsWith('node.kubernetes.io/') && !x1.lowerAscii().startsWith('node-role.kubernetes.io/'))))))
      name: spec_nodeTaints_key_invalid4
    - expression: variables.spec_nodeTaints_items.filter(x, !([x.?value.orValue(dyn(null))].all(x1, x1 == null || ((size(x1) <= 63)))))
      name: spec_nodeTaints_value_invalid
    - expression: variables.spec_nodeTaints_new.filter(x, !([x.?value.orValue(dyn(null))].all(x1, x1 == null || ((x1.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))))))
      name: spec_nodeTaints_value_invalid2
    - expression: variables.spec_nodeTaints_items.filter(x, !((x.?effect.orValue(dyn(null)) != null)))
      name: spec_nodeTaints__invalid2
    - expression: variables.spec_nodeTaints_items.filter(x, !([x.?effect.orValue(dyn(null))].all(x1, x1 == null || ((!(x1 in [dyn(''), dyn([])]))))))
      name: spec_nodeTaints_effect_invalid
    - expression: variables.spec_nodeTaints_items.filter(x, !([x.?effect.orValue(dyn(null))].all(x1, x1 == null || ((x1 in ['NoSchedule', 'PreferNoSchedule', 'NoExecute'])))))
      name: spec_nodeTaints_effect_invalid2
    - expression: variables.spec_nodeTaints_items.filter(x, !([x.?timeAdded.orValue(dyn(null))].all(x1, x1 == null || ((size(x1) <= 64)))))
      name: spec_nodeTaints_timeAdded_invalid
    - expression: variables.spec_nodeTaints_items.filter(x, !([x.?timeAdded.orValue(dyn(null))].all(x1, x1 == null || ((x1.matches('^(\\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|(\\d\\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)T([01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d(\\.\\d+)?(Z|[+-]([01]\\d|2[0-3]):[0-5]\\d)$'))))))
      name: spec_nodeTaints_timeAdded_invalid2
    - expression: '[dyn(object).?spec.?gracefulShutdownTimeout.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?gracefulShutdownTimeout.orValue(dyn(null)))'
      name: spec_gracefulShutdownTimeout
    - expression: '[dyn(object).?spec.?nodeDrainTimeout.orValue(dyn(null))].filter(v, v != null && v != dyn(oldObject).?spec.?nodeDrainTimeout.orValue(dyn(null)))'
      name: spec_nodeDrainTimeout
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: scheduledmachines.machines.example.com
spec:
  policyName: scheduledmachines.machines.example.com
  validationActions:
    - Deny
