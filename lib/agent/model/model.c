#include "agent/model/model.h"

#include <string.h>

#include "agent/model/client.h"
#include "agent/model/reply.h"
#include "base/http/http.h"

struct hw_model {
    char *name;
    bool is_remote; /* and so has started libcurl */
    hw_model_client client;
};

static int start_client(hw_model *model, hw_error *err)
{
    hw_model_client *client = &model->client;
    int rc = hw_http_start(err);
    if (rc < 0)
        return rc;
    model->is_remote = true;
    rc = hw_model_endpoint_init(&client->endpoint, client->config, model->name, err);
    if (rc < 0)
        return rc;
    client->quirks = (client->endpoint.is_home ? client->endpoint.route.wire->home_quirks : 0) |
                     (client->config->stream ? 0 : HW_QUIRK_NO_STREAM) |
                     (client->config->cache ? 0 : HW_QUIRK_NO_CACHE);
    return 0;
}

int hw_model_new(const hw_config *config, const char *name, hw_model **out, hw_error *err)
{
    bool calls_back = !name && config->model.callback;
    if (!name)
        name = calls_back ? "callback" : config->model.name;
    if (!name)
        return hw_fail(err, -EINVAL,
                       "no model is chosen; pass --model or set model.name, to openai:NAME or "
                       "anthropic:NAME");
    HW_AUTO(hw_model) *model = calloc(1, sizeof *model);
    if (model)
        model->name = strdup(name);
    if (!model || !model->name)
        return hw_fail_memory(err);
    model->client.config = &config->model;
    int rc = calls_back ? 0 : start_client(model, err);
    if (rc == 0)
        *out = HW_TAKE(model);
    return rc;
}

void hw_model_free(hw_model *model)
{
    if (!model)
        return;
    hw_model_endpoint_clear(&model->client.endpoint);
    if (model->is_remote)
        hw_http_stop();
    free(model->name);
    free(model);
}

const char *hw_model_name(const hw_model *model)
{
    return model->name;
}

const char *hw_model_provider(const hw_model *model)
{
    return model->is_remote ? model->client.endpoint.provider->name : NULL;
}

const char *hw_model_id(const hw_model *model)
{
    return model->is_remote ? model->client.endpoint.id : model->name;
}

int64_t hw_model_window(const hw_model *model)
{
    int64_t learnt = model->client.window;
    int64_t configured = model->client.config->context_window;
    return learnt > 0 && learnt < configured ? learnt : configured;
}

int hw_model_complete(hw_model *model, const hw_model_request *request, hw_model_reply *reply,
                      hw_error *err)
{
    HW_AUTO_RELAY hw_relay relay = { .request = request,
                                     .secrets = model->client.endpoint.secrets };
    hw_tokens lost = { 0 };
    int rc = model->is_remote ? hw_model_client_complete(&model->client, &relay, reply, &lost, err)
                              : hw_callback_complete(model->client.config, request, reply, err);
    if (rc == 0)
        rc = hw_reply_settle(reply, request, err);
    if (rc < 0)
        hw_tokens_mend(&reply->tokens);
    if (rc < 0 && !reply->error_type)
        reply->error_type = "ModelFailed";
    hw_relay_settle(&relay, rc == 0 && reply->finish != HW_FINISH_REFUSED ? reply->text : "");
    hw_tokens_add(&reply->tokens, &lost);
    reply->cost = hw_tokens_cost(&reply->tokens, model->client.config, model->name);
    return rc;
}
