apiVersion: v1
kind: Service
metadata:
  name: capsvc
spec:
  selector:
    app.kubernetes.io/name: capsvc
  ports:
    - name: http
      port: 7420
      targetPort: http
