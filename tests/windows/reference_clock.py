"""The rule for stream time, over a plain list of all that was heard. It shares no code with the engine."""

import math
from itertools import pairwise

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
REACH = 36 * HOUR


class ReferenceClock:
    def __init__(self, grace, slide):
        self.tolerance, self.slide, self.is_watched = max(grace, MINUTE), slide, slide < 5 * MINUTE
        self.slow = slide if self.is_watched else 20 * MINUTE
        self.stride = max(1.5 * slide, 5 * MINUTE)
        self.leap = max(self.stride, 6 * self.slow)
        self.time = None
        self.times, self.marks, self.steps, self.far = [], [], [], []
        self.doubt = self.doubted_at = self.late_runs = self.late_at = self.far_lead = 0

    def witnesses(self, time):
        """How many of the latest records, in a row, have reached a time."""
        return next(
            (count for count, each in enumerate(reversed(self.times)) if each < time), len(self.times)
        )

    def waiting(self):
        """The times ahead of stream time that no later record has fallen short of, in order."""
        found = []
        for time in reversed(self.times):
            if self.time is not None and time <= self.time:
                break
            if not found or time < found[0]:
                found.insert(0, time)
        return found

    def hear(self, time, mark):
        waiting = self.waiting()
        recent = self.marks[-self.witnesses(waiting[0]) :] if waiting else self.marks[-1:]
        if mark in recent or (self.time is not None and time < self.time - REACH):
            return
        self._note_disagreement(time, waiting)
        self.times.append(time)
        self.marks.append(mark)
        if self.time is not None and time <= self.time:
            self.steps.append(0)
        starts_slowly = self.time is None and not self.doubt and self._starts_slowly()
        for each in self.waiting():
            if not (starts_slowly or self._is_confirmed(each)):
                break
            first_witness = len(self.times) - self.witnesses(each)
            self._believe(each, over=self.times[first_witness:].index(each) + 1)
        if self.time is not None:
            self._follow_majority(time)

    def _note_disagreement(self, time, waiting):
        number = len(self.times)
        if number - self.doubted_at > 4 * self.doubt:
            self.doubt = 0
        for fast in waiting:
            if self.tolerance < fast - time <= REACH:
                self.doubt, self.doubted_at = max(self.doubt, min(8 * self.witnesses(fast), 200)), number
        if self.time is not None and time < self.time - self.tolerance:
            if number - self.late_at > 100:
                self.late_runs = 1
            elif number - self.late_at > 1:
                self.late_runs = min(self.late_runs + 1, 12)
            self.late_at = number

    def _starts_slowly(self):
        steps = [later - earlier for earlier, later in pairwise(self.waiting())]
        long_steps = [step for step in steps if step >= max(self.slide // 4, self.slow)]
        is_slow = sum(steps) >= self.slow * (len(self.times) - 1)
        return is_slow and len(long_steps) >= 2 and max(steps) <= self.leap

    def _is_confirmed(self, time):
        witnesses = self.witnesses(time)
        if witnesses >= 200:
            return True
        if len(self.times) - self.late_at <= 10 * (self.late_runs - 2):
            return False
        if self.time is not None and time - self.time <= self.tolerance:
            return True
        needed = 21 if self.time is None else self._needed(time - self.time)
        if self.time is None and self.is_watched and self.slide <= self.times[-1] - time <= self.leap:
            needed = 1
        is_far = self.time is not None and time - self.time > REACH
        if needed == 21 and not is_far and (self.doubt or self.times[-1] - time < self.tolerance):
            needed = 51
        return witnesses >= max(needed, self.doubt)

    def _needed(self, step):
        steps = sorted(self.steps[-20:])
        if step <= min(steps, default=0) + self.tolerance and not self.doubt:
            return 1
        is_telling, steps = len(steps) == 20 or len(self.times) <= 20, steps[:19]
        pace = max(steps, default=0)
        is_slow = is_telling and sum(steps) >= self.slow * len(steps)
        usual = max(2 * pace, self.stride) if is_slow else max(pace / 3, 1)
        if step > max(usual, REACH):
            return 21
        return max(1 if is_slow else 2, min(math.ceil((step / usual) * (step / usual)), 21))

    def _follow_majority(self, time):
        if time - self.time <= REACH:
            self.far_lead = max(self.far_lead - 1, 0)
            return
        self.far = [*self.far, time] if self.far_lead else [time]
        self.far_lead += 1
        if self.far_lead == 200:
            self.far_lead = 0
            if min(self.far) > self.time:
                self._believe(min(self.far))

    def _believe(self, time, over=1):
        if self.time is not None:
            self.steps.append((time - self.time) // over)
        self.time = time
