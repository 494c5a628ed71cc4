apiVersion: v1
kind: Service
metadata:
  name: mhui-stream
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # so that a recovering worker's metrics can be scraped
  selector: {app.kubernetes.io/name: mhui-stream}
  ports:
    - {name: http, port: 8480, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mhui-stream
spec:
  serviceName: mhui-stream
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: mhui-stream}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mhui-stream}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8480"
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: mhui-stream
          args:
            - worker
            - --job=/etc/mhui-stream/job.toml
            - --data-dir=/var/lib/mhui-stream/state
            - --http=0.0.0.0:8480
          envFrom:
            - secretRef: {name: mhui-stream-worker}
          ports:
            - {name: http, containerPort: 8480}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/mhui-stream}
            - {name: job, mountPath: /etc/mhui-stream, readOnly: true}
            - {name: kafka-ca, mountPath: /etc/kafka-ca, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: job, configMap: {name: mhui-stream-job}}
        - {name: kafka-ca, secret: {secretName: mhui-stream-kafka-ca}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
