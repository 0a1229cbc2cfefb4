apiVersion: v1
kind: ServiceAccount
metadata:
  name: agent
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: furrow-agent }
  template:
    metadata:
      labels: { app.kubernetes.io/name: furrow-agent }
    spec:
      serviceAccountName: agent
      enableServiceLinks: false
      # An agent ends its running classes before it stops.
      terminationGracePeriodSeconds: 600
      securityContext:
        seccompProfile: { type: RuntimeDefault }
      # A new emptyDir is open to all, and lacks the sticky bit that /tmp should have.
      initContainers:
        - name: close-volumes
          image: furrow-agent
          command: [sh, -c, chmod 755 /var/lib/furrow && chmod 1777 /tmp]
          resources:
            requests: { cpu: 10m, memory: 32Mi }
            limits: { memory: 32Mi }
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: home, mountPath: /var/lib/furrow }
            - { name: tmp, mountPath: /tmp }
      containers:
        - name: agent
          image: furrow-agent
          args:
            - agent
            - --farm=https://coordinator.furrow.svc:7420
            - --ca-file=/etc/furrow/ca.crt
            - --workers=2
            - --cache-size=10g
          env:
            - name: FURROW_TOKEN
              valueFrom:
                secretKeyRef: { name: agent, key: token }
          ports:
            - { name: metrics, containerPort: 7421 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 60
          # Patient, since tests may take all of the pod's processor time.
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: { cpu: "2", memory: 4Gi, ephemeral-storage: 20Gi }
            limits: { memory: 4Gi, ephemeral-storage: 30Gi }
          # Root with just what it takes to run tests as another user, and to clean up after them.
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [CHOWN, DAC_OVERRIDE, FOWNER, KILL, SETGID, SETUID]
          volumeMounts:
            - { name: home, mountPath: /var/lib/furrow }
            - { name: tmp, mountPath: /tmp }
            - { name: authority, mountPath: /etc/furrow, readOnly: true }
      volumes:
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        - name: authority
          secret:
            secretName: tls
            # Not the key.
            items: [{ key: ca.crt, path: ca.crt }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: agent
spec:
  maxUnavailable: 50%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: furrow-agent }
