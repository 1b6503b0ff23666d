apiVersion: v2
name: runnel
description: Plans, provisions and deploys applications on OpenStack
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.30.0-0"
