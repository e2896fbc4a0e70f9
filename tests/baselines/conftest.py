import pytest
import torch


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Small networks gain nothing from more, and sums then round alike in every process."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
