"""Operations that combine a write with an update of the derived data."""

from contextlib import closing

from dewline.indexer.pipeline import update_derived_data
from dewline.maintenance.verify import Verification, verify_collection
from dewline.model.settings import Settings
from dewline.store.data_directory import DataDirectory
from dewline.writer.client import WriterClient, open_session
from dewline.writer.commands import ApplyRepair


def rebuild_derived_data(data_directory: DataDirectory, settings: Settings) -> None:
    """Delete and rebuild the index, link graph and charts, holding the writer lock."""
    data_directory.require_collection()
    with open_session(data_directory, settings) as session:
        session.commit()
        update_derived_data(data_directory, settings, rebuild=True)


def repair_collection(data_directory: DataDirectory, settings: Settings) -> Verification:
    """Verify the collection, drop the references to lost data, and verify it again."""
    before, losses = verify_collection(data_directory, settings)
    if before.ok or losses is None:
        return before
    with closing(WriterClient(data_directory, settings)) as client:
        client.execute(ApplyRepair(losses))
        if session := client.session:  # a running crawler does the rest itself
            session.repairer.rewrite_damaged_files()
            session.commit()
            update_derived_data(data_directory, settings, rebuild=losses.derived)
    after, _ = verify_collection(data_directory, settings)
    after.repaired = [problem for problem in before.problems if problem not in after.problems]
    return after
