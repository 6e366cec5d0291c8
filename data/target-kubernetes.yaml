# An example for --target: one pod on Kubernetes, which is brought up for the run and then deleted. It needs --yes.
# A real API server accepts and deletes this pod. No pod was run, so the image and the port-forward are untested.
target:
  model: Qwen/Qwen3-32B
  launch:
    env:
      IMAGE: registry.example.com/vllm-metax:latest  # put your own here
    up: |
      set -e
      kubectl apply -f - <<EOF
      apiVersion: v1
      kind: Pod
      metadata: {name: {id}, labels: {app: metax-bench}}
      spec:
        restartPolicy: Never
        activeDeadlineSeconds: 7200  # the cluster's own limit, which holds even if this machine dies
        volumes: [{name: shm, emptyDir: {medium: Memory}}]
        containers:
          - name: vllm
            image: $IMAGE
            command: [vllm, serve, Qwen/Qwen3-32B, --tensor-parallel-size, "2"]
            resources: {limits: {metax-tech.com/gpu: 2}}
            volumeMounts: [{name: shm, mountPath: /dev/shm}]
            readinessProbe: {httpGet: {path: /health, port: 8000}}
      EOF
      kubectl wait --for=condition=Ready pod/{id} --timeout=30m
      # A port-forward is in every time. From inside the cluster, print the pod's own address instead.
      kubectl port-forward pod/{id} {port}:8000 &
      echo http://127.0.0.1:{port}/v1
    down: kubectl delete pod {id} --ignore-not-found
    price_per_hour: 10  # an example
    currency: CNY
    max_hours: 2
