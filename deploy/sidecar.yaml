# A pod whose workload can reach only what the policy allows. It needs Kubernetes 1.29, the image
# of deploy/Dockerfile, and the secret:
#
#   kubectl create secret generic github --from-literal=token=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: agent-policy
data:
  policy.yaml: |
    network:
      allow: [example.com, api.github.com]
    secrets:
      GITHUB_TOKEN:
        from: {env: GITHUB_TOKEN}
        hosts: [api.github.com]
---
apiVersion: v1
kind: Pod
metadata:
  name: agent
spec:
  automountServiceAccountToken: false
  securityContext:
    fsGroup: 1000  # lets the workload read the environment file
    seccompProfile: {type: RuntimeDefault}
  dnsConfig:
    options: [{name: ndots, value: "1"}]  # or each search domain is tried first, and denied
  initContainers:
    - name: exeat
      image: exeat
      imagePullPolicy: IfNotPresent
      restartPolicy: Always  # a sidecar: it is ready before the workload starts, and ends after it
      args:
        - --transparent
        - --uid=15100
        - --policy=/etc/exeat/policy.yaml
        - --env-file=/run/exeat/env
        - --state=/var/lib/exeat/state
        - --audit=/var/lib/exeat/audit.jsonl
        - --monitor=0.0.0.0:15109
      env:
        - name: GITHUB_TOKEN
          valueFrom: {secretKeyRef: {name: github, key: token}}
      securityContext:
        runAsUser: 0  # only root is given added capabilities; exeat sheds both before it serves
        capabilities: {drop: [ALL], add: [NET_ADMIN, SETUID, SETGID]}
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
      ports: [{name: monitor, containerPort: 15109}]
      startupProbe:
        httpGet: {path: /healthz, port: monitor}
        periodSeconds: 1
        failureThreshold: 30
      livenessProbe:
        httpGet: {path: /healthz, port: monitor}
        timeoutSeconds: 5
      volumeMounts:
        - {name: policy, mountPath: /etc/exeat, readOnly: true}
        - {name: shared, mountPath: /run/exeat}
        - {name: private, mountPath: /var/lib/exeat}
  containers:
    - name: agent
      image: agent
      command: [sh, -c, 'set -a && . /run/exeat/env && exec "$@"', sh]
      args: [./agent.sh]
      securityContext:
        runAsUser: 1000  # anything but the sidecar's, whose traffic is not captured
        runAsGroup: 1000
        capabilities: {drop: [ALL]}
        allowPrivilegeEscalation: false
      volumeMounts:
        - {name: shared, mountPath: /run/exeat, readOnly: true}
  volumes:
    - {name: policy, configMap: {name: agent-policy}}
    - {name: shared, emptyDir: {}}
    - {name: private, emptyDir: {}}
