import pytest
import torch
import transformers
from transformers.models.mask2former.modeling_mask2former import Mask2FormerLoss

from informer_model.core.classes import IGNORE
from informer_model.network.query_decoder import Prediction
from informer_model.training.config import LossSettings
from informer_model.training.loss import PerClassLoss, SetLoss

CLASSES = 5


def example(queries=8):
    torch.manual_seed(0)
    targets = torch.randint(4, (2, 4, 4)).repeat_interleave(16, 1).repeat_interleave(16, 2).to(torch.uint8)
    near = torch.stack([targets[:, ::4, ::4] == query % 4 for query in range(queries)], 1)
    masks = (4 * near - 2) * torch.rand(2, queries, 1, 1) + torch.randn(2, queries, 16, 16)
    return Prediction(torch.randn(2, queries, CLASSES + 1).requires_grad_(), masks.requires_grad_()), targets


def test_the_set_loss_equals_that_of_transformers_on_fully_labelled_frames():
    prediction, targets = example()
    points = 200_000  # The two draw different points, so they agree as far as sampling allows.
    oracle = Mask2FormerLoss(transformers.Mask2FormerConfig(num_labels=CLASSES, train_num_points=points), {})
    present = [frame.unique().long() for frame in targets]
    masks = [(frame == classes[:, None, None]).float() for frame, classes in zip(targets, present, strict=True)]
    theirs = oracle(prediction.mask_logits, prediction.class_logits, masks, present)
    ours = SetLoss(torch.eye(CLASSES), LossSettings(points=points))([prediction], targets)
    assert ours["class"].item() == pytest.approx(2 * theirs["loss_cross_entropy"].item(), rel=1e-5)
    assert ours["mask"].item() == pytest.approx(5 * theirs["loss_mask"].item(), rel=3e-3)
    assert ours["dice"].item() == pytest.approx(5 * theirs["loss_dice"].item(), rel=3e-3)


@pytest.mark.parametrize("kind", [SetLoss, PerClassLoss])
def test_ignored_pixels_get_no_gradient(kind):
    prediction, targets = example(CLASSES)
    targets[0, :, 32:] = targets[1] = IGNORE
    sum(kind(torch.eye(CLASSES), LossSettings(points=2000))([prediction], targets).values()).backward()
    gradient = prediction.mask_logits.grad
    assert gradient[0, :, :, :8].any() and not gradient[0, :, :, 9:].any() and not gradient[1].any()


@pytest.mark.parametrize("kind", [SetLoss, PerClassLoss])
def test_a_batch_without_labels_has_no_loss(kind):
    prediction, targets = example(CLASSES)
    total = sum(kind(torch.eye(CLASSES), LossSettings())([prediction], targets.fill_(IGNORE)).values())
    total.backward()
    assert total == 0 and not prediction.mask_logits.grad.any()


@pytest.mark.parametrize("kind", [SetLoss, PerClassLoss])
def test_a_coarse_label_is_content_with_any_of_its_classes(kind):
    def loss(answer):
        sure = 20 * torch.eye(4)[answer]
        per_class = Prediction(None, sure[:3].view(1, 3, 1, 1).expand(1, 3, 4, 4))
        prediction = (
            per_class if kind is PerClassLoss else Prediction(sure.view(1, 1, 4), torch.full((1, 1, 4, 4), 20.0))
        )
        torch.manual_seed(0)
        return sum(
            kind(torch.tensor([[1, 1, 0]]), LossSettings())(
                [prediction], torch.zeros(1, 16, 16, dtype=torch.uint8)
            ).values()
        )

    assert loss(0) == pytest.approx(loss(1)) and loss(2) > loss(0) + 10


def test_non_finite_costs_do_not_stop_the_matching():
    prediction, targets = example()
    prediction.mask_logits.data[0, 0] = torch.nan
    prediction.mask_logits.data[1] = torch.inf
    assert not sum(SetLoss(torch.eye(CLASSES), LossSettings(points=100))([prediction], targets).values()).isfinite()


def test_the_per_class_loss_of_a_batch_is_the_mean_of_its_parts():
    prediction, targets = example(CLASSES)
    targets[0, 8:] = IGNORE  # The frames differ in their labelled area and in their classes.
    targets[1, :, :32] = 4
    loss = PerClassLoss(torch.eye(CLASSES), LossSettings())
    parts = [loss([Prediction(None, prediction.mask_logits[[frame]])], targets[[frame]]) for frame in (0, 1)]
    for name, whole in loss([prediction], targets).items():
        assert whole.item() == pytest.approx((parts[0][name] + parts[1][name]).item() / 2, rel=1e-5)
