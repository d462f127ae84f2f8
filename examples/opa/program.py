"""Try three releases. This runs in the sandbox, as a model's program would."""


def try_to_release(service):
    try:
        release(service)
        print(f"{service}: released")
    except ToolDenied as denial:
        print(f"{service}: {denial}")


try_to_release("shop")
for service in "shop", "payments":
    stage(service)
    try_to_release(service)
