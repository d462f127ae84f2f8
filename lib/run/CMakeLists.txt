hatchway_layer(run
    SOURCES capture.c reaper.c run.c runtime.c sandbox.c sharing.c step.c
    USES hw_bridge hw_gate hw_guest)
