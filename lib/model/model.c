#include "model/model.h"

#include "model/callback.h"
#include "model/reply.h"

struct hw_model {
    const hw_model_config *config;
};

int hw_model_new(const hw_config *config, const char *name, hw_model **out, hw_error *err)
{
    if (name || !config->model.callback)
        return hw_fail(err, -EINVAL, "only a callback model is available in this version");
    hw_model *model = calloc(1, sizeof *model);
    if (!model)
        return hw_fail_memory(err);
    model->config = &config->model;
    *out = model;
    return 0;
}

void hw_model_free(hw_model *model)
{
    free(model);
}

const char *hw_model_name(const hw_model *model)
{
    (void)model;
    return "callback";
}

int hw_model_complete(hw_model *model, const hw_model_request *request, hw_model_reply *reply,
                      hw_error *err)
{
    int rc = hw_callback_complete(model->config, request, reply, err);
    if (rc == 0)
        rc = hw_reply_settle(reply, request, err);
    if (rc < 0 && !reply->error_type)
        reply->error_type = "ModelFailed";
    return rc;
}
