# The API guards itself with TLS and tokens, so anyone may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: coordinator
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: furrow-coordinator }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: https }]
---
# Tests have their agent's network. Add a policy for whatever else they must reach.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agent
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: furrow-agent }
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports: [{ port: metrics }]
  egress:
    - to:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: furrow-coordinator }
      ports: [{ port: 7420 }]
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
