apiVersion: v2
name: stackyard
description: Stackyard's Kubernetes operator and self-service portal
type: application
version: 0.1.0
kubeVersion: ">=1.29.0-0"
