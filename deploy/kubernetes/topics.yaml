# Runs `topics apply` with credentials of its own, so that the workers need no right to create topics.
# Leave it out where an operator manages topics: `mhui-stream topics export` prints Strimzi's resources.
apiVersion: batch/v1
kind: Job
metadata:
  name: mhui-stream-topics
spec:
  ttlSecondsAfterFinished: 60  # a Job cannot be changed, so it makes way for the next `kubectl apply`
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: topics
          image: mhui-stream
          args: [topics, apply, --job=/etc/mhui-stream/job.toml]
          envFrom:
            - secretRef: {name: mhui-stream-topics}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /etc/mhui-stream, readOnly: true}
            - {name: kafka-ca, mountPath: /etc/kafka-ca, readOnly: true}
      volumes:
        - {name: job, configMap: {name: mhui-stream-job}}
        - {name: kafka-ca, secret: {secretName: mhui-stream-kafka-ca}}
