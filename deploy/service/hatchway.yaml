sandbox:
  backend: kubernetes
  image: registry.example.com/hatchway-python:1
  pool: 8
  kubernetes:
    namespace: hatchway-sandboxes
server:
  listen: ["unix:/var/lib/hatchway/state/service.sock", "0.0.0.0:8080"]
  origins: ["http://hatchway.hatchway:8080"]
