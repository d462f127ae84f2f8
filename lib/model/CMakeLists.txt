hatchway_layer(model
    SOURCES anthropic.c backoff.c callback.c client.c complaint.c endpoint.c fault.c model.c
            openai.c reply.c wire.c
    USES hw_config)
