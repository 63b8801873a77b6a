import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from iad_cli.agents import agent_file
from iad_cli.agents.networks.models import probability
from iad_cli.agents.networks.scikit import fit_forest, with_one_hot
from iad_cli.agents.prob import ProbTrainer
from iad_cli.agents.table import PROB, Method
from iad_cli.core.errors import IadError
from iad_cli.engine.dialogs.replay import proposals_to_verify
from iad_cli.storage.tensors import read_tensors, write_tensors
from tests.generated import answered, fit, planned, series_of, training_set

CLASSIFIERS = ("mlp", "logistic", "forest")


def fit_agent(scores, labels=None, **settings):
    generator, trainer = np.random.default_rng(0), ProbTrainer(layers=[2], units=[10], **settings)
    return fit(trainer, [training_set(scores, generator, labels)], [generator], 3)[0]


def write_agent(agent, path):
    method = Method(PROB, ProbTrainer(sort=agent.sort), agent_name=PROB)
    agent_file.write_agent(method, agent, ["a", "b", "c"], 0.7, 0.7, path)


def read_agent(path):
    return agent_file.read_agent(path).agent


def probabilities(agent, scores, label=0):
    series = series_of([scores], [label])
    return probability(agent.model, series.features, series.proposal_labels)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_probabilities_are_learnt_and_survive_saving(classifier, tmp_path):
    agent = fit_agent([[0.9, 0.5, 0.1]] * 1000, classifier=classifier)
    write_agent(agent, tmp_path / "agent")
    loaded = read_agent(tmp_path / "agent")
    predicted = probabilities(agent, [0.9, 0.5, 0.1])
    assert predicted == pytest.approx([0.9, 0.5, 0.1], abs=0.05)
    assert probabilities(loaded, [0.9, 0.5, 0.1]).tolist() == predicted.tolist()
    assert planned(loaded, series_of([[0.9, 0.5, 0.1]])) == [2]


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize("label", [2, -1])
def test_a_class_missing_from_training_is_judged_by_its_scores(classifier, label):
    agent = fit_agent([[0.9, 0.1]] * 600, [0, 1] * 300, classifier=classifier)
    assert probabilities(agent, [0.9, 0.1], label) == pytest.approx([0.9, 0.1], abs=0.07)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize(("scores", "rate"), [([[1]] * 8, 0.9), ([[0]] * 8, 0.1), ([], 0.5)])
def test_one_kind_of_answer_gives_a_smoothed_rate(classifier, scores, rate):
    agent = fit_agent(scores, classifier=classifier)
    assert probabilities(agent, [0.3]) == pytest.approx([rate])


def test_a_dozen_pairs_are_enough_to_tell_good_proposals_from_bad():
    agent = fit_agent([[1, 0, 0, 0, 0]] * 12)
    assert planned(agent, series_of([[1, 0, 0, 0, 0]])) == [1]


def test_cross_validation_chooses_the_network_that_can_fit():
    generator = np.random.default_rng(0)
    data = training_set(generator.random((1000, 2)), generator)
    data = answered(data.series, abs(data.series.scores - 0.5) < 0.2)  # beyond a single unit
    network = fit(ProbTrainer(layers=[2], units=[1, 20]), [data], [generator])[0].model
    assert [weight.shape[1] for weight in network.weights] == [20, 20, 1]


def test_the_stored_forest_answers_as_scikit_learn_does():
    generator = np.random.default_rng(0)
    data = training_set(generator.random((200, 2)), generator, [0, 1] * 100)
    ours = fit_forest(data, 2, np.random.default_rng(1))
    features, labels = data.series.features, data.series.proposal_labels
    inputs = with_one_hot(features, labels, 2)
    seed = np.random.default_rng(1).integers(2**32)
    theirs = RandomForestClassifier(min_samples_leaf=5, random_state=seed).fit(
        inputs, data.accepted
    )
    predicted = 1 / (1 + np.exp(-ours(features, labels)[:, 0]))
    assert predicted == pytest.approx(theirs.predict_proba(inputs)[:, 1])


def test_sorting_verifies_the_likeliest_first_also_after_saving(tmp_path):
    write_agent(fit_agent([[0.9, 0.5, 0.1]] * 500, sort=True), tmp_path / "agent")
    asked = proposals_to_verify(read_agent(tmp_path / "agent"), series_of([[0.1, 0.5, 0.9]]))
    assert asked.tolist() == [2, 1]


def test_an_agent_of_a_later_format_is_refused(tmp_path):
    write_agent(fit_agent([]), tmp_path / "agent")
    tensors, header = read_tensors(tmp_path / "agent")
    write_tensors(tmp_path / "agent", tensors, {**header, "format_version": 99})
    with pytest.raises(IadError, match="format version 99"):
        read_agent(tmp_path / "agent")
