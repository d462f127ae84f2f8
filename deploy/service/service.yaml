apiVersion: v1
kind: Namespace
metadata:
  name: hatchway
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hatchway
---
apiVersion: v1
kind: Service
metadata:
  name: hatchway
spec:
  selector: {app.kubernetes.io/name: hatchway}
  ports:
    - {name: http, port: 8080}
---
# One replica, with a volume: the journal, budgets, approvals and tokens are in its state folder.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hatchway
spec:
  serviceName: hatchway
  selector:
    matchLabels: {app.kubernetes.io/name: hatchway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hatchway}
    spec:
      serviceAccountName: hatchway
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45 # longer than server.drain_timeout
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch # or each start would open the keys to the group
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: hatchway
          image: hatchway
          args: [serve]
          env:
            - {name: HATCHWAY_CONFIG, value: /etc/hatchway/hatchway.yaml}
            - {name: HATCHWAY_STATE_DIR, value: /var/lib/hatchway/state}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            tcpSocket: {port: http}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/hatchway, readOnly: true}
            - {name: state, mountPath: /var/lib/hatchway}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: hatchway}}
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
