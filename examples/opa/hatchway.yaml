# Each tool adds its arguments to a file, in place of a real deployment.
tools:
  stage:
    description: Deploy a service to the staging environment.
    command: [tee, -a, staged.log]
    parameters: &service
      type: object
      properties:
        service: {type: string}
      required: [service]

  release:
    description: Deploy a service to production.
    command: [tee, -a, released.log]
    effect: irreversible
    parameters: *service

approval:
  # A policy can only tighten what the rules decide.
  rules:
    - {tool: release, action: allow}
  # It gets each call as JSON on stdin. If it fails or prints no answer, the call is denied.
  policy:
    command: [opa, eval, --stdin-input, --format, raw, --data, policy.rego, --data, owners.json,
              data.hatchway.decision]
