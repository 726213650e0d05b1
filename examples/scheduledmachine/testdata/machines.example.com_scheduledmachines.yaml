---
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
                    type: string
                  kind:
                    description: The kind of the object.
                    type: string
                  spec:
                    description: The spec of the object, which only the provider reads.
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              clusterName:
                description: The Cluster API cluster that the machine joins.
                type: string
              gracefulShutdownTimeout:
                default: 5m
                description: How long the machine has to shut down, as a Go duration.
                type: string
              infrastructureSpec:
                description: The infrastructure object that is created for the machine.
                properties:
                  apiVersion:
                    description: The group and version of the object.
                    type: string
                  kind:
                    description: The kind of the object.
                    type: string
                  spec:
                    description: The spec of the object, which only the provider reads.
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              killIfCommands:
                description: The machine is removed while one of these commands runs
                  on it.
                items:
                  type: string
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
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the Machine.
                    type: object
                type: object
              nodeDrainTimeout:
                default: 5m
                description: How long the Node has to drain, as a Go duration.
                type: string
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
              priority:
                description: Decides which controller instance gets the machine.
                format: int32
                type: integer
              schedule:
                description: When the machine is part of the cluster.
                properties:
                  cron:
                    description: A five-field cron expression.
                    type: string
                  daysOfWeek:
                    description: Days, such as "mon-fri" or "sat,sun". A range may
                      wrap.
                    items:
                      type: string
                    type: array
                  enabled:
                    default: true
                    description: Whether the schedule is followed.
                    type: boolean
                  hoursOfDay:
                    description: Hours, such as "9-17" or "22-6". A range may wrap.
                    items:
                      type: string
                    type: array
                  timezone:
                    default: UTC
                    description: The IANA time zone in which the schedule is read.
                    type: string
                type: object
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
