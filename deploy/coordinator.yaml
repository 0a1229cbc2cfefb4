apiVersion: v1
kind: ServiceAccount
metadata:
  name: coordinator
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coordinator
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: furrow-coordinator }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: furrow-coordinator }
    spec:
      serviceAccountName: coordinator
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: furrow-coordinator }
      containers:
        - name: coordinator
          image: furrow-coordinator
          args: [coordinator, --tls-cert=/etc/furrow/tls.crt, --tls-key=/etc/furrow/tls.key]
          envFrom:
            - configMapRef: { name: coordinator }
            - secretRef: { name: coordinator }
          env:
            - name: FURROW_AGENT_TOKEN
              valueFrom:
                secretKeyRef: { name: agent, key: token }
          ports:
            - { name: https, containerPort: 7420 }
          # It listens only once it has reached the database and applied the migrations.
          startupProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 512Mi, ephemeral-storage: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: home, mountPath: /var/lib/furrow }
            - { name: tmp, mountPath: /tmp }
            - { name: tls, mountPath: /etc/furrow, readOnly: true }
      volumes:
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        - name: tls
          secret: { secretName: tls, defaultMode: 0440 }
---
apiVersion: v1
kind: Service
metadata:
  name: coordinator
spec:
  selector: { app.kubernetes.io/name: furrow-coordinator }
  ports:
    - { name: https, port: 7420, targetPort: https }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: coordinator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: furrow-coordinator }
