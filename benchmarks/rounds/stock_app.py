"""The app that stock SuperNodes download. `work` is shipped beside it."""

from flwr.app import ArrayRecord, Message, RecordDict
from flwr.clientapp import ClientApp
from work import update

client = ClientApp()


@client.query()
def query(request, context):
    content = RecordDict()
    for record in request.content.array_records.values():
        (weights,) = record.to_numpy_ndarrays()
        content["arrays"] = ArrayRecord([update(weights, context.node_config["number"])])
    return Message(content, reply_to=request)
