# Workers at klogq-0.klogq:7171, klogq-1.klogq:7171, ...
# The Secret `klogq` holds KLOGQ_CLUSTER_TOKEN and the bucket's AWS_* variables.
apiVersion: v1
kind: Service
metadata:
  name: klogq
spec:
  clusterIP: None
  selector: { app: klogq }
  ports:
    - { name: grpc, port: 7171 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: klogq
spec:
  serviceName: klogq
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: klogq }
  template:
    metadata:
      labels: { app: klogq }
    spec:
      automountServiceAccountToken: false
      containers:
        - name: worker
          image: klogq
          args: [worker, --listen=0.0.0.0:7171, --root=s3://ci-logs/runs]
          envFrom:
            - secretRef: { name: klogq }
          ports:
            - { name: grpc, containerPort: 7171 }
          readinessProbe:
            tcpSocket: { port: grpc }
          resources:
            limits: { cpu: "8", memory: 8Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
          volumeMounts:
            - { name: spills, mountPath: /tmp }
      volumes:
        - { name: spills, emptyDir: {} }
