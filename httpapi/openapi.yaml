openapi: 3.0.3
info:
  title: capsvc
  version: "1"
  description: |
    One cap on running work per model provider, shared by a team.

    A **pool** is one provider's slots. A **ticket** asks for one slot, and is named by its caller. It is
    `waiting`, then `held`, and lives on a **lease** in both states. A client acquires until it is
    told `held`, renews while it works, and releases. Every call is safe to repeat, on any replica.

    Request bodies are read as JSON whatever their `Content-Type`, and an unknown field is a 400.
    Durations are in milliseconds, and limits on the length of text are in bytes. Pool and model names
    ignore case and surrounding spaces, and a name given to `--alias` means its pool. Answers may gain fields.

    capsvc's own clients send `X-Capsvc-Client: PROGRAM/VERSION`, for `/v1/clients`.

    An unknown path is a 404 `not_found`, and a known path with another method a 405
    `method_not_allowed`, both with the `Error` body. Every GET but `/v1/events` also answers HEAD.
  license:
    name: MIT
servers:
  - url: /
security:
  - bearer: []
  - basic: []
  - {}
tags:
  - name: tickets
    description: Taking, keeping and giving back a slot.
  - name: operating
    description: Watching and changing pools.
  - name: service
    description: The service itself.

paths:
  /v1/acquire:
    post:
      operationId: acquire
      tags: [tickets]
      summary: Queue for a slot
      description: |
        Restarts the ticket's lease, and parks until the ticket is granted or ended, or for `wait_ms`.
        Hanging up on a parked request cuts the lease to the service's `--grace`.
      requestBody: { $ref: "#/components/requestBodies/Ticket" }
      responses:
        "200": { $ref: "#/components/responses/Held" }
        "202":
          description: The ticket waits. Ask again, with its `place`.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Waiting" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "429": { $ref: "#/components/responses/Limit" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Internal" }

  /v1/renew:
    post:
      operationId: renew
      tags: [tickets]
      summary: Keep a slot
      description: |
        For holders only. Restarts the lease, and parks until the ticket ends, or for `wait_ms`.
        An unknown or waiting ticket is adopted as held, even above the caps and the limits, and answered at once.
        Hanging up on a parked request cuts the lease to the service's `--grace`.
      requestBody: { $ref: "#/components/requestBodies/Ticket" }
      responses:
        "200": { $ref: "#/components/responses/Held" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "410": { $ref: "#/components/responses/Gone" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Internal" }

  /v1/release:
    post:
      operationId: release
      tags: [tickets]
      summary: Give a slot back, or leave the queue
      description: Only `pool` and `id` are needed. For 10 minutes, a late acquire or renew of the id gets a 410.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Release" }
            example: { pool: zai, id: job-1, model: glm-5, throttled: true, retry_after_ms: 2000 }
      responses:
        "200":
          description: The ticket is finished. One that waited, or was unknown, is `ended` and `cancelled`.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Finished" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Internal" }

  /slots:
    get:
      operationId: slots
      tags: [operating]
      summary: Who holds, who waits and why
      parameters:
        - $ref: "#/components/parameters/Pool"
        - $ref: "#/components/parameters/Limit"
        - name: format
          in: query
          description: "`text` is the table that `capsvc status` prints."
          schema: { type: string, enum: [json, text], default: json }
      responses:
        "200":
          description: A snapshot.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Slots" }
            text/plain:
              schema: { type: string }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Internal" }

  /v1/events:
    get:
      operationId: events
      tags: [operating]
      summary: Snapshots as they change
      parameters:
        - $ref: "#/components/parameters/Pool"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: |
            Server-sent events. An unnamed event is a `Slots` snapshot: one at once, then one for each
            change, at most 4 a second. Ages are as of the snapshot, and their growth is no change.
            `problem` carries an `Error` while Redis is unreachable. `ping` comes every 10 seconds.
          content:
            text/event-stream:
              schema: { type: string }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "429": { $ref: "#/components/responses/Limit" }
        default: { $ref: "#/components/responses/Internal" }

  /v1/overview:
    get:
      operationId: overview
      tags: [operating]
      summary: A shared snapshot of every pool, for polling
      description: |
        All callers share one snapshot, so polling it costs Redis no more with each caller. It lags a
        change by at most about 3 seconds. Lists are up to 1,000 tickets deep, and pools with more than
        20 share a depth of 4,000.
      parameters:
        - name: If-None-Match
          in: header
          description: The `ETag` of the snapshot that the caller has.
          schema: { type: string }
      responses:
        "200":
          description: The snapshot. The header `X-Capsvc-Age-Ms` says how long ago its ages were true.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Slots" }
        "304":
          description: The caller has the latest snapshot.
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Internal" }

  /v1/pools/{name}:
    patch:
      operationId: patchPool
      tags: [operating]
      summary: Change a pool's settings (admin)
      description: |
        Settings are stored in Redis, hold on every replica at once, and win over flags.
        Lowering a cap stops nobody. Raising it grants at once.
      parameters:
        - name: name
          in: path
          required: true
          schema: { $ref: "#/components/schemas/PoolName" }
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Patch" }
            example: { cap: 6, models: { glm-5: 1 }, order: fair }
      responses:
        "200":
          description: The pool after the change, with empty lists of tickets.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Pool" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "429": { $ref: "#/components/responses/Limit" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Internal" }
    delete:
      operationId: removePool
      tags: [operating]
      summary: Forget a pool that has no ticket (admin)
      description: Its stored settings and learned limits go, and its usage stays. A ticket for that name makes the pool anew.
      parameters:
        - name: name
          in: path
          required: true
          schema: { $ref: "#/components/schemas/PoolName" }
      responses:
        "200":
          description: The pool is gone.
          content:
            application/json:
              schema:
                type: object
                required: [removed]
                properties:
                  removed: { $ref: "#/components/schemas/PoolName" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404":
          description: "`not_found`: there is no such pool."
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Error" }
        "409":
          description: "`conflict`: the pool has tickets, or the service's flags name it."
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Error" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Internal" }

  /v1/evict:
    post:
      operationId: evict
      tags: [operating]
      summary: End a ticket, or all of one user's (admin)
      description: Their parked requests get a 410 with reason `evicted` at once, and clients stop the work.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Eviction" }
            example: { pool: zai, id: job-1 }
      responses:
        "200":
          description: How many tickets were ended. It is 0 if none matched.
          content:
            application/json:
              schema:
                type: object
                required: [evicted]
                properties:
                  evicted: { $ref: "#/components/schemas/Count" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Internal" }

  /v1/me:
    get:
      operationId: me
      tags: [service]
      summary: Who the service takes the caller for, and what its pools are
      description: It comes from the replica's memory, so a client may ask every few seconds.
      parameters:
        - name: user
          in: query
          description: The name that the caller would put on a ticket.
          schema: { type: string, maxLength: 128 }
      responses:
        "200":
          description: The caller and the service.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Me" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }

  /v1/clients:
    get:
      operationId: clients
      tags: [operating]
      summary: Who was heard from in the last day
      description: An acquire or a renew counts, and so does `/v1/me` with `X-Capsvc-Client`. Other replicas' callers show within 5 seconds.
      responses:
        "200":
          description: At most 5,000, the latest first.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Clients" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Internal" }

  /v1/usage:
    get:
      operationId: usage
      tags: [operating]
      summary: How busy the pools were, and who used them
      parameters:
        - $ref: "#/components/parameters/Pool"
        - name: since
          in: query
          description: How far back, such as `90m`, `24h` or `7d`, up to 30 days. The start is rounded down to a whole step, or at most an hour.
          schema: { type: string, pattern: "[0-9].*[A-Za-z]|^$", default: 24h }
        - name: totals
          in: query
          description: With `true`, each pool's `users` and `series` are empty, and the answer comes sooner.
          schema: { type: boolean, default: false }
      responses:
        "200":
          description: Usage up to the present, slots that are still held included.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Usage" }
        "400": { $ref: "#/components/responses/BadRequest" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Internal" }

  /:
    get:
      operationId: dashboard
      tags: [operating]
      summary: The dashboard
      responses:
        "200":
          description: A page for a browser.
          content:
            text/html:
              schema: { type: string }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }

  /assets/{name}:
    get:
      operationId: asset
      tags: [operating]
      summary: A file of the dashboard
      parameters:
        - name: name
          in: path
          required: true
          schema: { type: string }
      responses:
        "200":
          description: A script, style sheet or image.
          content:
            "*/*": {}
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404":
          description: "`not_found`: there is no such file."
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Error" }

  /metrics:
    get:
      operationId: metrics
      tags: [operating]
      summary: Prometheus metrics
      responses:
        "200":
          description: This replica's metrics. The pools' gauges are left out while Redis is unreachable.
          content:
            text/plain:
              schema: { type: string }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }

  /healthz:
    get:
      operationId: healthz
      tags: [service]
      summary: Whether the process serves
      security: []
      responses:
        "200": { $ref: "#/components/responses/OK" }
        "403": { $ref: "#/components/responses/Forbidden" }

  /readyz:
    get:
      operationId: readyz
      tags: [service]
      summary: Whether this replica can grant
      security: []
      responses:
        "200": { $ref: "#/components/responses/OK" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /openapi.yaml:
    get:
      operationId: openapi
      tags: [service]
      summary: This document
      security: []
      responses:
        "200":
          description: OpenAPI 3.0.
          content:
            application/yaml:
              schema: { type: object }
        "403": { $ref: "#/components/responses/Forbidden" }

  /plugin.tgz:
    get:
      operationId: plugin
      tags: [service]
      summary: The opencode plugin
      security: []
      responses:
        "200": { $ref: "#/components/responses/Package" }
        "403": { $ref: "#/components/responses/Forbidden" }

  /plugin-{tag}.tgz:
    get:
      operationId: taggedPlugin
      tags: [service]
      summary: The opencode plugin, under a name that can change
      description: opencode caches a package by its address. Every tag serves the present package.
      security: []
      parameters:
        - name: tag
          in: path
          required: true
          schema: { type: string }
      responses:
        "200": { $ref: "#/components/responses/Package" }
        "403": { $ref: "#/components/responses/Forbidden" }

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: Needed when the service has `--token` or `--tokens-file`.
    basic:
      type: http
      scheme: basic
      description: The token as the password, with any user name.

  parameters:
    Pool:
      name: pool
      in: query
      description: Only this pool.
      schema: { $ref: "#/components/schemas/PoolName" }
    Limit:
      name: limit
      in: query
      description: The most tickets in each list. Counts are never cut.
      schema: { type: integer, minimum: 0, maximum: 1000, default: 100 }

  requestBodies:
    Ticket:
      required: true
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Ticket" }
          example: { pool: zai, id: job-1, user: ci, wait_ms: 10000 }

  responses:
    Held:
      description: The ticket holds a slot.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Held" }
    Gone:
      description: The ticket is finished. Stop its work, and take a new id for new work.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Finished" }
    OK:
      description: It is.
      content:
        text/plain:
          schema: { type: string }
    Package:
      description: The npm package `opencode-capsvc`.
      content:
        application/gzip:
          schema: { type: string, format: binary }
    BadRequest:
      description: "`bad_request`: the message names the field and its bound."
      content: &error
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    Unauthorized:
      description: "`unauthorized`: the token is missing or unknown."
      headers:
        WWW-Authenticate:
          description: "`Basic`, so that a browser asks for the token."
          required: true
          schema: { type: string }
      content: *error
    Forbidden:
      description: |
        `forbidden`: the call is for admins, the ticket is another user's, a browser called from another
        origin, or a service with no token was called by a name that is not loopback.
      content: *error
    TooLarge:
      description: "`too_large`: the body is over 64 KiB."
      content: *error
    Limit:
      description: "`limit`: too many pools in use, model caps, parked calls, event streams, or tickets in the pool or of the user. Try again later."
      content: *error
    Unavailable:
      description: "`redis_unreachable`, or `redis_full` for a new ticket. Try again in a second, and let running work go on."
      content: *error
    Internal:
      description: "500 `internal`: a fault in the service. Treat it as a 503."
      content: *error

  schemas:
    PoolName:
      description: A pool's name, usually a provider's id. It has no `/`. In a path, write `%20..` for `..`, which browsers and proxies would resolve.
      type: string
      minLength: 1
      maxLength: 128
    Cap:
      type: integer
      minimum: 1
      maximum: 1000000
    Count:
      type: integer
      minimum: 0
    Place:
      description: Opaque. Pass it back on every later call, so that the order survives a loss of Redis.
      type: integer
      format: int64
      minimum: 1
    Lease:
      description: The lease's length, counted from the arrival of the request. Call again within a third of it.
      type: integer
      minimum: 1
    Position:
      description: 1 for the first in the queue. Under `fair` it is an estimate.
      type: integer
      minimum: 1
    Per:
      description: What a slot is held for in the pool, all of a subagent's work or one request to a model.
      type: string
      enum: [subagent, request]
    Priority:
      description: A higher one always goes first. A `batch` token's tickets are all `low`.
      type: string
      enum: [high, normal, low]
      default: normal
    Why:
      description: A waiter's `reason` in words, to show as it is.
      type: string
    Source:
      description: Whether a setting comes from a flag (or its default), or was stored through the API.
      type: string
      enum: [flag, stored]

    Ticket:
      description: Control characters are refused, but for those in `label`, which become spaces.
      type: object
      additionalProperties: false
      required: [pool, id]
      properties:
        pool: { $ref: "#/components/schemas/PoolName" }
        id:
          description: Fresh and random for each ticket.
          type: string
          minLength: 1
          maxLength: 128
        user:
          description: With `--tokens-file`, the token's name replaces it.
          type: string
          maxLength: 128
          default: anonymous
        model:
          description: Counted against this model's cap in the pool, if it has one.
          type: string
          maxLength: 256
        label:
          description: Shown to everyone who can see the pool.
          type: string
          maxLength: 256
        user_cap:
          description: The ticket is granted only while its user holds fewer slots in the pool. The default is the pool's `user_cap`, the ceiling `--max-user-cap`.
          type: integer
          minimum: 1
          maximum: 1000000
        priority: { $ref: "#/components/schemas/Priority" }
        within:
          description: |
            The id of a holder in this pool whose work this ticket is part of. That holder lends its slot to one such
            ticket at a time, and the others queue. An unknown id is ignored, and so is another user's under `--tokens-file`.
          type: string
          maxLength: 128
        proxy:
          description: |
            Set by `capsvc proxy`, whose ticket is for one request. If it borrows within 5 s of its lender's grant, the two use
            the rate once. Nothing is learned from that lender's release. A `team` ticket lends only to an admin's, and borrows
            only while the pool is neither paused nor recovering, and fewer `team` tickets than the cap hold or borrow.
          type: string
          enum: [personal, team]
        place: { $ref: "#/components/schemas/Place" }
        wait_ms:
          description: How long the call may park. At most half the lease is waited.
          type: number
          minimum: 0
          default: 0

    Release:
      description: The other fields of a `Ticket` are accepted too, and ignored.
      type: object
      additionalProperties: false
      required: [pool, id]
      properties:
        pool: { $ref: "#/components/schemas/PoolName" }
        id: { type: string, minLength: 1, maxLength: 128 }
        throttled:
          description: |
            The provider answered this ticket's request with 429, 503 or 529. A repeated report counts once.
            A request that held no slot reports under a fresh id.
          type: boolean
        model: { type: string, maxLength: 256, description: The model of a report under a fresh id. }
        retry_after_ms:
          description: How long the provider asked to wait. One below 0 or above 31 days counts as none.
          type: number

    Held:
      type: object
      required: [state, place, lease_ms, per]
      properties:
        state: { type: string, enum: [held] }
        place: { $ref: "#/components/schemas/Place" }
        lease_ms: { $ref: "#/components/schemas/Lease" }
        per: { $ref: "#/components/schemas/Per" }
        over:
          description: Set for as long as an adopted ticket is above a cap. Give way when the work allows it.
          type: boolean
    Waiting:
      type: object
      required: [state, place, lease_ms, per, position, reason, why]
      properties:
        state: { type: string, enum: [waiting] }
        place: { $ref: "#/components/schemas/Place" }
        lease_ms: { $ref: "#/components/schemas/Lease" }
        per: { $ref: "#/components/schemas/Per" }
        position: { $ref: "#/components/schemas/Position" }
        reason: { type: string, enum: [pool_full, model_full, user_cap, paused, recovering, learned_limit, cooling_down, rate] }
        why: { $ref: "#/components/schemas/Why" }
        cap:
          description: The model's cap for `model_full` and `cooling_down`, its learned limit for `learned_limit`, the user's for `user_cap`, else the pool's.
          type: integer
        held:
          description: The slots held against `cap`. Absent when there are none.
          type: integer
    Finished:
      description: It has a `place` only for an acquire that was parked when its ticket was cancelled.
      type: object
      required: [state, reason]
      properties:
        state: { type: string, enum: [released, ended] }
        reason: { type: string, enum: [released, cancelled, evicted] }
        place: { $ref: "#/components/schemas/Place" }

    Patch:
      description: An absent field is left alone, and `null` goes back to the flag.
      type: object
      minProperties: 1
      additionalProperties: false
      properties:
        cap: { type: integer, minimum: 1, maximum: 1000000, nullable: true }
        models:
          description: Caps by model, merged with those stored. `null` resets one model, or all in place of the object.
          type: object
          nullable: true
          additionalProperties: { type: integer, minimum: 1, maximum: 1000000, nullable: true }
        order:
          description: "`fair` serves the user who holds fewest, then the one served longest ago."
          type: string
          enum: [fifo, fair, null]
          nullable: true
        per:
          description: In a `request` pool, the order is `fair` and there is no user cap, unless those are set.
          type: string
          enum: [subagent, request, null]
          nullable: true
        user_cap: { description: For tickets that bring none., type: integer, minimum: 1, maximum: 1000000, nullable: true }
        rate:
          description: Grants are evenly spaced at this rate, such as `60/m`, `5/s` or `1000/h`. `none` overrides a flag.
          type: string
          pattern: "[A-Za-z]"
          nullable: true
        adapt: { description: Whether the pool learns from the provider's refusals., type: boolean, nullable: true }
        paused:
          description: A paused pool grants nothing. Its holders carry on.
          type: boolean
          nullable: true
    Eviction:
      type: object
      additionalProperties: false
      required: [pool]
      properties:
        pool: { $ref: "#/components/schemas/PoolName" }
        id: { type: string, maxLength: 128 }
        user: { type: string, maxLength: 128 }
        dry_run: { type: boolean, description: "End nothing, and only count." }
      oneOf:
        - required: [id]
        - required: [user]

    Slots:
      type: object
      required: [pools]
      properties:
        pools:
          description: Sorted by name.
          type: array
          items: { $ref: "#/components/schemas/Pool" }
    Pool:
      type: object
      required: [name, cap, held, waiting, order, per, adapt, paused, recovering, source, models, holders, queue, recent]
      properties:
        name: { $ref: "#/components/schemas/PoolName" }
        problem:
          description: Why the pool cannot be read. All but its name is then zero or empty.
          type: string
        cap: { $ref: "#/components/schemas/Count" }
        held: { $ref: "#/components/schemas/Count" }
        waiting: { $ref: "#/components/schemas/Count" }
        order: { type: string, enum: [fifo, fair, ""] }
        per: { type: string, enum: [subagent, request, ""] }
        user_cap: { $ref: "#/components/schemas/Cap" }
        rate: { type: string }
        adapt: { type: boolean }
        unconfigured: { type: boolean, description: "No flag names the pool, and it has no stored setting." }
        aliases: { type: array, items: { type: string }, description: The other names that mean this pool. }
        flags:
          description: What each setting goes back to on `null`. One that would be none is absent.
          allOf: [{ $ref: "#/components/schemas/Patch" }]
        flags_differ:
          description: Live replicas have different flags for this pool, and the lower limits hold.
          type: boolean
        paused: { type: boolean }
        recovering:
          description: The pool may have forgotten holders, and grants nothing while they are adopted.
          type: boolean
        source:
          description: By the name of each setting but `models` and `paused`.
          type: object
          additionalProperties: { $ref: "#/components/schemas/Source" }
        models:
          description: Those in use, capped or refused lately.
          type: array
          items: { $ref: "#/components/schemas/Model" }
        holders:
          description: Oldest first.
          type: array
          items: { $ref: "#/components/schemas/Entry" }
        queue:
          type: array
          items: { $ref: "#/components/schemas/Entry" }
        recent:
          description: Finished tickets, newest first.
          type: array
          maxItems: 20
          items: { $ref: "#/components/schemas/Entry" }
    Model:
      description: "`cap` and `source` are absent for a model with no cap of its own."
      type: object
      required: [name, held, waiting]
      properties:
        name: { type: string }
        cap: { $ref: "#/components/schemas/Cap" }
        source: { $ref: "#/components/schemas/Source" }
        held: { $ref: "#/components/schemas/Count" }
        waiting: { $ref: "#/components/schemas/Count" }
        limit: { type: integer, description: "The learned limit, while it is below the cap." }
        cooldown_ms: { type: integer, description: For how long the model is granted nothing. }
        quota_ms: { type: integer, description: For how long somebody's quota is spent. It holds nobody back. }
        note: { type: string, description: "Those three in words, to show as it is." }
    Entry:
      type: object
      required: [id, user, model, label, age_ms, waited_ms, held_ms]
      properties:
        id: { type: string }
        user: { type: string }
        model: { type: string }
        label: { type: string }
        priority: { $ref: "#/components/schemas/Priority" }
        why: { $ref: "#/components/schemas/Why" }
        age_ms: { type: integer, description: Time spent waiting and holding. }
        waited_ms: { type: integer }
        held_ms: { type: integer }
        ago_ms: { type: integer, description: "In `recent`: how long ago it finished. Absent when 0." }
        position: { $ref: "#/components/schemas/Position" }
        reason:
          description: In `queue`, why it waits. In `recent`, why it finished.
          type: string
          enum: [pool_full, model_full, user_cap, paused, recovering, learned_limit, cooling_down, rate, released, cancelled, evicted, lapsed]

    Me:
      type: object
      required: [user, admin, auth, version, plugin, per, caps, aliases, configured]
      properties:
        user: { type: string, description: "The token's name under `--tokens-file`, else the `user` parameter." }
        admin: { type: boolean }
        auth: { type: string, enum: [none, token] }
        version: { type: string }
        plugin: { type: string, description: A path to the plugin's package that changes when the plugin does. }
        per:
          type: object
          required: [default, pools]
          properties:
            default: { $ref: "#/components/schemas/Per" }
            pools:
              description: The pools and aliases that differ from the default.
              type: object
              additionalProperties: { $ref: "#/components/schemas/Per" }
        caps:
          type: object
          required: [default, pools]
          properties:
            default: { $ref: "#/components/schemas/Cap" }
            pools:
              description: The pools and aliases that differ from the default.
              type: object
              additionalProperties: { $ref: "#/components/schemas/Cap" }
        aliases:
          description: The pool that each alias means.
          type: object
          additionalProperties: { $ref: "#/components/schemas/PoolName" }
        configured:
          description: The pools that a flag names, or that have a stored setting.
          type: array
          items: { $ref: "#/components/schemas/PoolName" }

    Clients:
      type: object
      required: [clients, unseen]
      properties:
        clients:
          type: array
          items: { $ref: "#/components/schemas/Client" }
        unseen:
          description: The users of the tokens file who are not among them.
          type: array
          items: { type: string }
    Client:
      type: object
      required: [user, program, version, ago_ms]
      properties:
        user: { type: string }
        program:
          description: "`other` sent no `X-Capsvc-Client`, as curl and the 0.1.0 plugin do not. It has no version."
          type: string
          enum: [opencode, proxy, run, other]
        version: { type: string, maxLength: 32 }
        ago_ms: { $ref: "#/components/schemas/Count" }

    Usage:
      type: object
      required: [from_ms, to_ms, step_ms, pools]
      properties:
        from_ms: { type: integer, format: int64, description: Unix time. }
        to_ms: { type: integer, format: int64 }
        step_ms: { type: integer, description: "The length of each step of a series: 1 or 5 minutes, or 1 or 3 hours." }
        pools:
          description: Those that were used, by name.
          type: array
          items: { $ref: "#/components/schemas/PoolUsage" }
    PoolUsage:
      description: A wait counts when it ends in a grant, and its quantiles are within 5%. A loan takes no slot, and does not count.
      type: object
      required: [name, grants, throttled, held_ms, wait_p50_ms, wait_p95_ms, users, series]
      properties:
        name: { $ref: "#/components/schemas/PoolName" }
        grants: { $ref: "#/components/schemas/Count" }
        throttled: { $ref: "#/components/schemas/Count" }
        held_ms: { $ref: "#/components/schemas/Count" }
        wait_p50_ms: { $ref: "#/components/schemas/Count" }
        wait_p95_ms: { $ref: "#/components/schemas/Count" }
        users:
          description: Most `held_ms` first. Those past 5,000 count as `(others)`.
          type: array
          items: { $ref: "#/components/schemas/UserUsage" }
        series:
          description: Oldest first. Steps in which the pool was idle are left out.
          type: array
          items: { $ref: "#/components/schemas/Step" }
    UserUsage:
      type: object
      required: [user, grants, held_ms, waited_ms]
      properties:
        user: { type: string }
        grants: { $ref: "#/components/schemas/Count" }
        held_ms: { $ref: "#/components/schemas/Count" }
        waited_ms: { $ref: "#/components/schemas/Count" }
    Step:
      type: object
      required: [at_ms, grants, throttled, held_ms, peak_held, peak_waiting, cap, wait_p95_ms]
      properties:
        at_ms: { type: integer, format: int64, description: "When it starts. The first may start before `from_ms`, and counts only what came after." }
        grants: { $ref: "#/components/schemas/Count" }
        throttled: { $ref: "#/components/schemas/Count" }
        held_ms: { $ref: "#/components/schemas/Count" }
        peak_held: { $ref: "#/components/schemas/Count" }
        peak_waiting: { $ref: "#/components/schemas/Count" }
        cap: { type: integer, description: The highest that the pool had. }
        limit: { type: integer, description: "The lowest limit that was learned for any model, if one was." }
        wait_p95_ms: { $ref: "#/components/schemas/Count" }

    Error:
      type: object
      required: [error, message]
      properties:
        error:
          type: string
          enum: [bad_request, unauthorized, forbidden, not_found, method_not_allowed, conflict, too_large, limit, redis_unreachable, redis_full, internal]
        message: { type: string, description: What to change. }
