"""The child run that a GPU worker takes."""

from typing import Annotated

from prefect import flow
from pydantic import Field

from slopecast.storage.store.store import Store
from slopecast.tasks.forecast.train import train
from slopecast.tasks.runtime.logs import tidy_logs
from slopecast.tasks.runtime.training_pool import load_batch


@flow(name="train")
def train_batch(
    store: Annotated[str, Field(description="The site's store, as this worker reaches it.")],
    batch: Annotated[str, Field(description="The stored list of fits, as the parent wrote it.")],
) -> None:
    """Train the networks of a refresh or a study. Those runs start it; it publishes nothing."""
    tidy_logs()
    train(Store(store), load_batch(Store(store), batch))
