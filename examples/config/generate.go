package config

// The opt-in components, for the policy flags in manager/deployment.yaml.

//go:generate sh -c "go run ../ntn-controller network-policy --remote-control-allowed-endpoint-hosts=gnb.ran.svc:8001,gnb.ran.svc:8443 --fetch-unlisted-ports=443 --offline --api-server=192.0.2.1:6443 --service-cidr=10.96.0.0/12 --backend=gnb.ran.svc:8001=ran/app=gnb --backend=gnb.ran.svc:8443=ran/app=gnb >components/network-policy/network-policy.yaml"
//go:generate sh -c "go run ../ntn-controller admission-policy --remote-control-allowed-endpoint-hosts=gnb.ran.svc:8001,gnb.ran.svc:8443 --fetch-unlisted-ports=443 >components/admission-policy/admission-policy.yaml"
