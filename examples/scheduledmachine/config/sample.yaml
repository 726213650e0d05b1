apiVersion: machines.example.com/v1alpha1
kind: ScheduledMachine
metadata:
  name: office-hours
  namespace: default
spec:
  clusterName: workers
  schedule:
    daysOfWeek: ["mon-fri"]
    hoursOfDay: ["9-17"]
    timezone: America/Toronto
  bootstrapSpec:
    apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
    kind: K0sWorkerConfig
    spec:
      version: v1.34.3+k0s.0
  infrastructureSpec:
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: RemoteMachine
    spec:
      address: 192.0.2.10
      port: 22
  machineTemplate:
    labels:
      node-role.kubernetes.io/worker: spot
  nodeTaints:
    - key: example.com/spot
      value: "true"
      effect: NoSchedule
  killIfCommands: [blender]
  nodeDrainTimeout: 1h30m
  priority: 50
