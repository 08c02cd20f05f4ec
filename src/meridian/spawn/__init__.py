"""A spawn is a supervised process with a record on disk: admit, launch, supervise, judge, finalize, reconcile."""
