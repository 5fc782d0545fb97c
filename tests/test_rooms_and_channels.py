import numpy as np
import pytest
import soundfile
from scipy import signal

from asrkit.corpus.rooms import room_files, room_sources
from asrkit.errors import AsrkitError
from asrkit.frontend.channels import CHANNEL_EFFECTS, random_channel
from asrkit.frontend.rooms import reverberate, simulated_response

RATE = 16000
EFFECTS = {**CHANNEL_EFFECTS, "random": random_channel}


def rng(seed=0):
    return np.random.default_rng(seed)


def hiss(samples=RATE):
    return 0.05 * rng().standard_normal(samples, np.float32)


def lag(changed, original):
    return np.abs(signal.correlate(changed, original)).argmax() - len(original) + 1


def band_db(audio, low, high):
    hertz, density = signal.welch(audio, RATE, nperseg=1024)
    return 10 * np.log10(density[(hertz >= low) & (hertz <= high)].mean())


def decay_time(response, low, high):
    band = signal.sosfilt(
        signal.butter(3, [low, high], "band", fs=RATE, output="sos"), response[1:]
    )
    left = 10 * np.log10(np.cumsum(band[::-1] ** 2)[::-1] / (band @ band))
    return 3 * (np.argmax(left < -25) - np.argmax(left < -5)) / RATE


def test_reverberation_is_convolution_from_the_direct_path_at_the_same_level():
    audio, response = hiss(), np.zeros(2000)
    response[[300, 500, 1500]] = 0.07, 0.1, -0.03  # an echo is stronger than the direct sound
    expected = np.convolve(audio - audio.mean(), response)[300 : 300 + RATE]
    expected = (expected - expected.mean()) * audio.std() / expected.std() + audio.mean()
    assert np.allclose(reverberate(audio, response), expected, atol=1e-5)
    assert np.allclose(reverberate(audio + 0.3, response + 0.02), expected + 0.3, atol=1e-5)
    assert np.allclose(reverberate(audio, np.ones(1)), audio, atol=1e-6)
    assert not reverberate(np.zeros(5, "f"), response).any()
    with pytest.raises(AsrkitError, match="silent"):
        reverberate(audio, np.zeros(9))


@pytest.mark.parametrize("rt60", [0.3, 1.2])
def test_a_simulated_room_has_the_decay_and_distance_asked_for(rt60):
    rooms = [simulated_response(rng(n), RATE, rt60=rt60, direct_db=-4) for n in range(8)]
    assert np.mean([decay_time(x, 400, 700) for x in rooms]) == pytest.approx(rt60, rel=0.12)
    assert np.mean([decay_time(x, 5000, 7500) for x in rooms]) < 0.9 * rt60
    assert [-10 * np.log10(x[1:] @ x[1:]) for x in rooms] == pytest.approx([-4] * 8, abs=0.3)


def test_simulated_rooms_vary_and_keep_the_timing():
    rooms = [room_sources(["simulated"], RATE)["simulated"](rng(n)) for n in range(40)]
    decays = [decay_time(x, 400, 700) for x in rooms]
    assert min(decays) < 0.25 and max(decays) > 1
    audio = hiss()
    assert all(np.corrcoef(reverberate(audio, x), audio)[0, 1] > 0.2 for x in rooms)


def test_measured_rooms_are_read_at_any_rate_and_known_by_content(tmp_path):
    (tmp_path / "hall").mkdir()
    response = np.pad(simulated_response(rng(), 48000, rt60=0.3, direct_db=10), (4800, 0)) / 2
    for file in ("hall/a.wav", "copy.wav"):
        soundfile.write(tmp_path / file, response, 48000)
    specs = [str(tmp_path / "hall"), str(tmp_path / "copy.wav"), "simulated"]
    sources, keys = room_sources(specs, RATE), room_files(specs)
    assert list(sources) == ["hall", "copy", "simulated"]
    assert keys == {"hall": keys["copy"], "copy": keys["hall"]} and len(keys["hall"]) == 2
    drawn = sources["hall"](rng())
    assert len(drawn) / RATE == pytest.approx(0.3, abs=0.03)
    assert lag(reverberate(hiss(), drawn), hiss()) == 0


def test_what_is_no_room_is_refused(tmp_path):
    (tmp_path / "empty").mkdir()
    soundfile.write(tmp_path / "fan.wav", hiss(), RATE)
    soundfile.write(tmp_path / "zeros.wav", np.zeros(99), RATE)
    causes = {"empty": "no audio", "fan.wav": "not an impulse", "zeros.wav": "silent", "x": "exist"}
    for name, cause in causes.items():
        with pytest.raises(AsrkitError, match=cause):
            for draw in room_sources([str(tmp_path / name)], RATE).values():
                draw(rng())
    with pytest.raises(AsrkitError, match="two rooms"):
        room_sources([str(tmp_path / "fan.wav"), str(tmp_path / "other/fan.wav")], RATE)


@pytest.mark.parametrize("name", EFFECTS)
@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_channels_keep_length_timing_and_level(name, rate):
    effect = EFFECTS[name]
    audio = signal.lfilter([1], [1, -0.8], hiss(rate // 2 + 1)).astype("f")
    changed = effect(audio + 0.2, rate, rng())
    assert changed.shape == audio.shape and changed.dtype == np.float32
    assert abs(lag(changed - 0.2, audio)) <= rate / 8000
    assert changed.std() == pytest.approx(audio.std(), rel=1e-3)
    assert np.array_equal(changed, effect(audio + 0.2, rate, rng()))
    if (name, rate) != ("narrowband", 8000):
        assert np.std(changed - audio) > 0.02 * audio.std()
    assert not effect(np.zeros(100, "f"), rate, rng()).any()
    assert effect(audio[:1], rate, rng()) == pytest.approx(audio[:1])


@pytest.mark.parametrize(("name", "bass"), [("telephone", 0), ("gsm", 0), ("narrowband", 1)])
def test_telephones_pass_their_band_at_any_gain(name, bass):
    changed = CHANNEL_EFFECTS[name](hiss() / 1000, RATE, rng())
    middle = band_db(changed, 500, 3000)
    assert band_db(changed, 4200, 8000) < middle - 50
    assert (band_db(changed, 50, 150) > middle - 10) == bass
    assert np.corrcoef(changed, hiss())[0, 1] > 0.3  # the band holds a third of the power
