import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from iad_cli.core.errors import IadError
from iad_cli.dialogs.plans import PROB, Costs
from iad_cli.storage.tensors import read_tensors, write_tensors
from iad_cli.strategies.agent import Agent, read_agent, write_agent
from iad_cli.strategies.classifiers import fit_classifiers, fit_forest, with_one_hot
from iad_cli.strategies.settings import CLASSIFIERS, ProbSettings
from tests.generated import series_of, training_set


def fit_agent(scores, labels=None, sort=False, **settings):
    generator = np.random.default_rng(0)
    data = training_set(scores, generator, labels)
    settings = ProbSettings(**{"layers": [2], "units": [10], **settings})
    (model,) = fit_classifiers([data], [generator], 3, settings)
    return Agent(PROB, model, ["a", "b", "c"], 0.7, 0.7, Costs(1.8, 7), sort)


def probabilities(agent, scores, label=0):
    series = series_of([scores], [label])
    return agent.probability(series.features, series.entry_labels)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_probabilities_are_learnt_and_survive_saving(classifier, tmp_path):
    agent = fit_agent([[0.9, 0.5, 0.1]] * 1000, classifier=classifier)
    write_agent(agent, tmp_path / "agent")
    loaded = read_agent(tmp_path / "agent")
    predicted = probabilities(agent, [0.9, 0.5, 0.1])
    assert predicted == pytest.approx([0.9, 0.5, 0.1], abs=0.05)
    assert probabilities(loaded, [0.9, 0.5, 0.1]).tolist() == predicted.tolist()
    assert loaded.plan(series_of([[0.9, 0.5, 0.1]])).verifications.tolist() == [2]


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
    assert agent.plan(series_of([[1, 0, 0, 0, 0]])).verifications.tolist() == [1]


def test_cross_validation_chooses_the_network_that_can_fit():
    generator = np.random.default_rng(0)
    data = training_set(generator.random((1000, 2)), generator)
    data.accepted[:] = abs(data.series.features[:, 0] - 0.5) < 0.2  # beyond a single unit
    settings = ProbSettings(layers=[2], units=[1, 20])
    (network,) = fit_classifiers([data], [generator], 1, settings)
    assert [weight.shape[1] for weight in network.weights] == [20, 20, 1]


def test_the_stored_forest_answers_as_scikit_learn_does():
    generator = np.random.default_rng(0)
    data = training_set(generator.random((200, 2)), generator, [0, 1] * 100)
    ours = fit_forest(data, 2, np.random.default_rng(1))
    features, labels = data.series.features, data.series.entry_labels
    inputs = with_one_hot(features, labels, 2)
    seed = np.random.default_rng(1).integers(2**32)
    theirs = RandomForestClassifier(min_samples_leaf=5, random_state=seed).fit(
        inputs, data.accepted
    )
    predicted = 1 / (1 + np.exp(-ours(features, labels)[:, 0]))
    assert predicted == pytest.approx(theirs.predict_proba(inputs)[:, 1])


def test_sorting_verifies_the_likeliest_first():
    plan = fit_agent([[0.9, 0.5, 0.1]] * 500, sort=True).plan(series_of([[0.1, 0.5, 0.9]]))
    assert (plan.order.tolist(), plan.verifications.tolist()) == ([2, 1, 0], [2])


def test_an_agent_of_a_later_format_is_refused(tmp_path):
    write_agent(fit_agent([]), tmp_path / "agent")
    tensors, header = read_tensors(tmp_path / "agent")
    write_tensors(tmp_path / "agent", tensors, {**header, "format_version": 99})
    with pytest.raises(IadError, match="format version 99"):
        read_agent(tmp_path / "agent")
