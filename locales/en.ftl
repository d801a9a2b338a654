## The report

headline-passed = Passed: { $score } points
headline-failed = Not passed: { $score } points
headline-pending = Mark pending: { $score } points so far
headline-fault = Mark pending: the grader failed
tasks-passed = tasks passed: { $passed } of { $total }

verdict-passed = passed
verdict-wrong-answer = wrong answer
verdict-unsafe-kernel = unsafe kernel
verdict-compile-error = compile error
verdict-runtime-error = runtime error
verdict-timeout = time-out
verdict-resource-limit = resource limit
verdict-missing = not attempted
verdict-unjudged = not judged

column-task = Task
column-verdict = Verdict
column-points = Points
column-time = Median time (min–max)
column-rate = Rate
column-error = Relative error (median, 99%)

advice-title = advice, at no cost in points
comment-commit = Commit { $commit }
comment-device = Device { $device }
comment-run = Run { $run }
comment-log = Log of { $task }
comment-left-out = More findings did not fit here. `gpugrade grade` prints them all.
comment-fault = This says nothing about your work and costs no points. The commit was received, and staff can have it graded again.
comment-call-staff = { $staff }: this submission needs a person.
terminal-log = log
progress-compiling = compiling
status-queued = Waiting for the grader
status-overtaken = Not graded: a newer push overtook it
status-cancelled = Not graded: the pull request was closed or withdrawn

## Sources

source-absent = There is no such file: { $files }.
source-untouched = Still the template: { $files }.
source-several = This file was graded, because the task lists it first. Also changed, but not graded: { $others }.
source-link = This is a symbolic link, and the grader follows none. Commit the file itself.
source-too-large = This file is larger than { $mebibytes } MiB.
source-too-many = This file includes more than { $limit } others.
submission-too-large = The commit holds more than { $files } files or { $mebibytes } MiB. Remove build output and data from it, and push again.
unsupported-api = No device here runs { $api }, so the mark waits for staff.
unsupported-extension = The kernel needs `{ $extension }`, which this device lacks, so the mark waits for staff.
unsupported-program = This grader runs no program tasks, so the mark waits for staff.

## Compiling

compile-silent = The compiler refused the source without saying why.
compile-no-kernel =
    { $count ->
        [0] The file has no kernel. The task expects one named `{ $name }`.
       *[other] The task expects a kernel named `{ $name }`, but the file has only `{ $found }`.
    }
compile-signature = The kernel's parameters are not the task's. Declare it as `{ $signature }`.

launch-too-long = The launch is longer than { $limit } characters.
launch-ends-early = The launch ends too early. A whole one reads `global = (w / 4, h); local = (16, 16)`.
launch-unexpected = The launch can't be read from `{ $text }` on. A whole one reads `global = (w / 4, h); local = (16, 16)`.
launch-unknown-name = The launch uses `{ $name }`, but only numbers and `{ $known }` are known there. Macros are not expanded.
launch-repeated = The launch gives `{ $half }` twice.
launch-too-many-dimensions = A launch has at most three dimensions.
launch-bad-local = Each side of `local` must be a constant from 1 to { $limit }.
launch-conflicts = The launch comment's `local` differs from the kernel's `reqd_work_group_size{ $required }`. Remove one of them.
launch-bad-global = For `{ $shape }`, the launch's `global` is not a size from 1 to 2³² − 1.
launch-covers-too-much = With this launch, the smallest input that fills whole work groups is too large to check. Let a work group cover fewer elements, ideally a power of two.

## Running

trial-setting =
    shape:  { $shape }
    launch: { $launch }
crash-compile = The compiler crashed on this source ({ $cause }).
crash-launch = The kernel crashed ({ $cause }). The usual cause is an index outside a buffer or an array.
crash-garbled = the runner's memory was damaged
timeout-compile = Compiling took longer than { $seconds } s.
timeout-launch = One launch took longer than { $seconds } s. Look for a loop that never ends, or a barrier that only some work items reach.
limit-memory = The task used more than { $limit } of memory.
limit-disk = The task filled its { $limit } of disk space.
limit-processes = The task started more than { $limit } processes or threads.
limit-output = The task printed more than { $limit }. Remove `printf` from the kernel.
limit-work-group = A work group of `{ $group }` is too large: this device allows { $limit } work items, and sides of `{ $sides }`.
limit-local-memory = The kernel uses { $used } of local memory, but this device has { $limit }.

## Checking

mismatch-wrong =
    Wrong elements: { $wrong } of { $total }{ $unwritten ->
        [0] {""}
       *[other] , including { $unwritten } never written
    }.
mismatch-unwritten = Elements never written: { $unwritten } of { $total }.
mismatch-first = The first is `{ $place }`: expected { $expected }, got { $actual }.
mismatch-first-unwritten = The first is `{ $place }`: expected { $expected }, got nothing.
accuracy = The relative error is too large. Its median is { $median } and must be below { $median_limit }; its 99th percentile is { $p99 } and must be below { $p99_limit }.
stray-outside = The kernel wrote to `{ $name }[{ $index }]`, outside the buffer, whose length is { $length }.
stray-input = The kernel wrote to `{ $name }[{ $index }]`, but `{ $name }` is an input.
ragged-advice = The kernel fails on a size that is no multiple of its work group, which this assignment doesn't require. { $failure }
ragged-not-tried = Sizes that are no multiple of the work group could not be tried. They cost no points.
