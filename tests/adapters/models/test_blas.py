"""A host's own setting of BLAS's threads outlives our forecasts."""

from threadpoolctl import threadpool_info, threadpool_limits

from waitlist_adapters.models.blas import one_blas_thread


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_limit_is_taken_off_after_two_forecasts_that_overlap():
    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        first.__enter__()
        second.__enter__()
        assert 1 in threads()
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert threads() == {2}
