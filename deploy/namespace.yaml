apiVersion: v1
kind: Namespace
metadata:
  name: furrow
  labels:
    # Agents start as root, which `restricted` forbids.
    pod-security.kubernetes.io/enforce: baseline
