import pytest
import torch
from softmax import softmax


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_softmax():
    x = torch.randn(8, 250, device="cuda")
    torch.testing.assert_close(softmax(x), x.softmax(1))
