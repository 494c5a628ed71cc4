apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [workers.yaml, topics.yaml]

images:
  - name: mhui-stream
    newName: mhui-stream  # where you pushed it
    newTag: 0.1.0

# The generated name has a hash of the file, so a changed job restarts the workers.
configMapGenerator:
  - name: mhui-stream-job
    files: [job.toml]
