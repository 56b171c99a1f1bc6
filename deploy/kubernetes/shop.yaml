# Needs a Secret named shop, with REDIS_URL, QUEUE_REDIS_URL, SPILLWAY_SECRET, SPILLWAY_ADMIN_TOKEN and JWT_SECRET,
# and: kubectl create configmap shop-policy --from-file=deploy/policy.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app: shop }
  template:
    metadata:
      labels: { app: shop }
    spec:
      # Over enableGracefulShutdown's deadline of 25 s. Its delay does the work of a preStop sleep.
      terminationGracePeriodSeconds: 30
      containers:
        - name: shop
          image: spillway-shop:0.1.0
          ports:
            - { name: http, containerPort: 3000 }
          envFrom:
            - secretRef: { name: shop }
          env:
            - { name: POLICY_FILE, value: /etc/spillway/policy.yaml }
            # The number of proxies between a caller and the pod.
            - { name: TRUST_PROXY, value: '1' }
          volumeMounts:
            # The folder, since a file mounted with subPath is never updated.
            - { name: policy, mountPath: /etc/spillway, readOnly: true }
          resources:
            requests: { cpu: '1', memory: 512Mi }
            limits: { memory: 512Mi }
          startupProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 1
            failureThreshold: 60
          # Patient, because restarting a busy instance moves its load to the others.
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          # The timeout is over the 2 s that a critical dependency has to answer.
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 2
      volumes:
        - name: policy
          configMap: { name: shop-policy }
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector: { app: shop }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shop
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: shop }
