add_executable(
    hatchway_cli
    answer.c
    call_log.c
    console.c
    events.c
    files.c forgery.c
    help.c
    interrupt.c
    layout.c
    main.c
    monitor.c
    options.c
    outcome.c
    plan_file.c
    program.c
    remote/download.c
    remote/link.c
    remote/order.c
    remote/remote.c
    runtime.c
    timeline.c
    venue.c
    verb.c
    verbs/apply.c
    verbs/approvals.c
    verbs/ask.c
    verbs/audit.c
    verbs/check.c
    verbs/doctor.c
    verbs/gc.c
    verbs/image.c
    verbs/init.c
    verbs/mcp.c
    verbs/run.c
    verbs/serve.c
    verbs/token.c
    verbs/tools.c)
set_target_properties(hatchway_cli PROPERTIES OUTPUT_NAME hatchway)
target_link_libraries(hatchway_cli PRIVATE hw_server hw_api hw_catalog hw_base)
hatchway_embed(hatchway_cli cli_templates templates/hatchway.yaml templates/tools.py
               templates/example.py)
