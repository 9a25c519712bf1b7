"""How the object store classifies an S3 server's 404 responses."""

from importlib.util import find_spec

import pytest
from support import Reply, skip_unless

from dewline.model.settings import ColdStorage
from dewline.store.warc.object_store import ColdStorageError, ObjectStore

NO_SUCH_BUCKET = Reply("<Error><Code>NoSuchBucket</Code></Error>", 404, type="application/xml")
EMPTY_LISTING = Reply("<ListBucketResult></ListBucketResult>", type="application/xml")


@pytest.mark.parametrize(
    ("listing", "expected"),
    [
        (EMPTY_LISTING, FileNotFoundError),
        (NO_SUCH_BUCKET, ColdStorageError),
        (Reply("<h1>Not found</h1>", 404), ColdStorageError),
        (Reply("Forbidden", 403), ColdStorageError),
    ],
)
def test_object_is_missing_only_if_its_bucket_can_be_listed(site, listing, expected):
    skip_unless(find_spec("obstore"), "the extra `cold` is not installed")
    site.fallback = lambda request: listing if "list-type" in request.path else Reply("", 404)

    with pytest.raises(expected):
        ObjectStore(ColdStorage(endpoint=site.url)).read("s3://pages/dew/1.warc.gz", 0, 10)
