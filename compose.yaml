# capsvc and its Redis on one box. docs/deploying.md says how to fill in .env.
name: capsvc

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  capsvc:
    <<: *confined
    build: .
    pull_policy: build
    command: ["--listen=:7420"]
    environment:
      CAPSVC_TOKEN: ${CAPSVC_TOKEN:?set it in .env, as docs/deploying.md shows}
      CAPSVC_REDIS: redis://:${REDIS_PASSWORD:?set it in .env, as docs/deploying.md shows}@redis:6379
      CAPSVC_CAP: ${CAPSVC_CAP:-4}
      CAPSVC_POOL: ${CAPSVC_POOL:-}
      CAPSVC_PER: ${CAPSVC_PER:-}
      CAPSVC_RATE: ${CAPSVC_RATE:-}
    ports:
      - ${PUBLISH:-127.0.0.1:7420}:7420
    depends_on: [redis]

  redis:
    <<: *confined
    image: redis:7-alpine
    user: redis
    command: >-
      redis-server --requirepass ${REDIS_PASSWORD:-} --dir /data --appendonly yes
      --maxmemory 256mb --maxmemory-policy noeviction
    volumes:
      - redis:/data

volumes:
  redis:
