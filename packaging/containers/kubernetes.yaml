# Three hosts on a store that you run already. Jobs arrive by `wasmcron deploy`.
#
#   kubectl create secret generic wasmcron --from-literal=WASMCRON_STORE=postgres://… \
#       --from-literal=WASMCRON_TOKEN="$(openssl rand -hex 24)"
#   kubectl apply -f packaging/containers/kubernetes.yaml
#
# Hosts verify PostgreSQL's certificate. Mount a private CA and add ?sslrootcert=FILE to the URL, or, for a server
# without TLS on a network that you trust, add ?sslmode=disable.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wasmcron
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: wasmcron}
  template:
    metadata:
      labels: {app: wasmcron}
    spec:
      automountServiceAccountToken: false
      # They would name the service in variables that start with WASMCRON_.
      enableServiceLinks: false
      # Longer than the host's own grace.
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: wasmcron}
      containers:
        - name: host
          image: wasmcron:0.1.0 # built from the Dockerfile; put your registry before it
          args: [run, --deployed, "--listen=0.0.0.0:7766", --log-format=json]
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            # A host answers only under these names and its address. Put an Ingress's URL first, since alerts link to it.
            - name: WASMCRON_PUBLIC_URL
              value: "http://wasmcron.$(NAMESPACE).svc:7766,http://wasmcron.$(NAMESPACE).svc.cluster.local:7766,http://wasmcron.$(NAMESPACE):7766,http://wasmcron:7766"
          envFrom:
            - secretRef: {name: wasmcron}
          ports:
            - {name: http, containerPort: 7766}
          # A host rides out an outage of the store, so only readiness depends on that.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/wasmcron}
      volumes:
        - {name: cache, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: wasmcron
spec:
  selector: {app: wasmcron}
  ports:
    - {name: http, port: 7766, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: wasmcron
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: wasmcron}
