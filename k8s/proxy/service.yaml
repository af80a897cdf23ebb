apiVersion: v1
kind: Service
metadata:
  name: capsvc-proxy
spec:
  # Make this LoadBalancer to serve people outside the cluster.
  type: ClusterIP
  selector:
    app.kubernetes.io/name: capsvc-proxy
  ports:
    - name: https
      port: 443
      targetPort: https
