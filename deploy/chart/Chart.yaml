apiVersion: v2
name: dialfence-proxy
description: An egress proxy for a Kubernetes operator, with NetworkPolicies that leave it no other way out
home: https://github.com/dialfence/dialfence
kubeVersion: ">=1.30.0-0" # for preStop.sleep
# make release replaces both versions.
version: 0.0.0-dev
appVersion: v0.0.0-dev
