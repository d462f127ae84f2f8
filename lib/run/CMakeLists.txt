hatchway_layer(run
    SOURCES apply.c apply_steps.c berth.c capture.c cargo.c clock.c ending.c pool.c proof.c purger.c
            reaper.c run.c runtime.c sandbox.c sandbox_life.c session.c sharing.c shipment.c
            step.c toolbox.c trail.c
    USES hw_bridge hw_files hw_gate hw_guest)
