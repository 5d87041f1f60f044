"""The routes that submit, read and act on jobs."""

from taskmill import bounds
from taskmill.api import parameters, replies
from taskmill.api.parameters import Parameter
from taskmill.api.routes.route import (
    BARE,
    ECHO,
    JOB,
    MENDED,
    ONLY_NAMESPACE,
    Body,
    Returns,
    Route,
)

STATUS = parameters.status("status", "Only those with this status.")
STEP = Parameter("step", "Only those of this step.")
IS_CHILD = Returns("The job is part of another.", replies.ProblemDetails)
WHY = Body("ActionDocument", {"reason": "The partner's API is down."}, required=False)

ROUTES = [
    Route(
        "POST /v1/jobs",
        "write",
        "generator.jobs.post",
        "submitJob",
        "Submit a task, a batch or a graph",
        {
            200: Returns(
                "The job that already has this idempotency key, or a dry run's plan.",
                replies.Job | replies.Plan,
            ),
            201: Returns("The new job.", replies.Job),
        },
        [
            parameters.flag("dry_run", "Check the job and store nothing."),
            parameters.idempotency_key(
                "A repeat with the same key and the same JSON gets the same job."
            ),
        ],
        Body("JobDocument", ECHO),
        strict=True,
    ),
    Route(
        "GET /v1/jobs",
        "read",
        "gateway.finding.list_jobs",
        "listJobs",
        "List jobs, newest first",
        {
            200: Returns("A page of jobs.", replies.JobPage),
            404: Returns("No job has the id in `parent`.", replies.ProblemDetails),
        },
        [
            STATUS,
            Parameter("parent", "The children of this job, in place of the top-level jobs."),
            parameters.texts("label", "`name:value`, or `name` for any value. All must match."),
            parameters.time("since", "Only those submitted at this time or later."),
            parameters.time("until", "Only those submitted before this time."),
            Parameter("name", "Only those whose name has this text in it, in any letter case."),
            parameters.texts(
                "search", "A label, or text in the name, the workflow or the type. All must match."
            ),
            parameters.either("paused", "Only those that are paused, or only the others."),
            MENDED,
            Parameter("type", "Only jobs of one step, of this type."),
            Parameter("workflow", "Only jobs of this workflow: NAME, or NAME@VERSION."),
            ONLY_NAMESPACE,
            *parameters.paging(50),
        ],
    ),
    Route(
        "GET /v1/jobs/{id}",
        "read",
        "gateway.jobs.get",
        "getJob",
        "Read a job, or wait for its end",
        {200: Returns("The job, ended or not.", replies.Job)},
        [JOB, parameters.wait("wait", "The most seconds to wait.")],
    ),
    Route(
        "GET /v1/jobs/{id}/result",
        "read",
        "gateway.jobs.get_result",
        "getJobResult",
        "Read a job's result",
        BARE | {409: Returns("The job has no result.", replies.ProblemDetails)},
        [JOB],
    ),
    Route(
        "GET /v1/jobs/{id}/steps",
        "read",
        "gateway.steps.list_steps",
        "listSteps",
        "List a job's steps",
        {200: Returns("A page of steps, in the document's order.", replies.StepPage)},
        [JOB, *parameters.paging(1000)],
    ),
    Route(
        "GET /v1/jobs/{id}/tasks",
        "read",
        "gateway.task_pages.list_tasks",
        "listTasks",
        "List a job's tasks, with their results",
        {200: Returns("A page of tasks. A batch is in item order.", replies.TaskPage)},
        [
            JOB,
            STATUS,
            STEP,
            parameters.either("kept", "Of a retry: only what it kept, or only what runs again."),
            *parameters.paging(100),
        ],
    ),
    Route(
        "GET /v1/jobs/{id}/results",
        "read",
        "gateway.results.list_results",
        "listResults",
        "List how a job's tasks came out, in long pages",
        {200: Returns("A page of results, in the order of the tasks.", replies.ResultPage)},
        [
            JOB,
            STATUS,
            STEP,
            parameters.choice("inputs", "Which tasks show their input.", ["none", "failed", "all"]),
            *parameters.paging(1000, most=bounds.RESULTS_PAGE),
            Parameter("end_cursor", "End the list here. One of a page's `later_cursors`."),
        ],
    ),
    Route(
        "GET /v1/jobs/{id}/trace",
        "read",
        "gateway.trace.list_states",
        "listStatesEntered",
        "List the states that a job's Step Functions definitions have entered",
        {200: Returns("A page of states, in order. Each branch is a child job.", replies.Trace)},
        [JOB, *parameters.paging(1000)],
    ),
    Route(
        "GET /v1/jobs/{id}/definition",
        "read",
        "gateway.trace.get_definition",
        "getDefinition",
        "Read the Step Functions definition that a job's step runs",
        {200: Returns("The definition.", replies.Definition)},
        [JOB, Parameter("step", "By default, the first step that has one.")],
    ),
    Route(
        "POST /v1/jobs/{id}/cancel",
        "write",
        "gateway.actions.cancel",
        "cancelJob",
        "Cancel a job's open tasks",
        {
            200: Returns("The job. Code that is running is not stopped.", replies.Job),
            409: IS_CHILD,
        },
        [JOB],
        Body("CancelDocument", {"undo": False}, required=False),
    ),
    Route(
        "POST /v1/jobs/{id}/pause",
        "write",
        "gateway.actions.pause",
        "pauseJob",
        "Let no more of a job's tasks begin",
        {200: Returns("The job. One that has ended stays as it is.", replies.Job), 409: IS_CHILD},
        [JOB],
        WHY,
    ),
    Route(
        "POST /v1/jobs/{id}/resume",
        "write",
        "gateway.actions.resume",
        "resumeJob",
        "Let a paused job go on",
        {
            200: Returns("The job. One that is not paused stays as it is.", replies.Job),
            409: IS_CHILD,
        },
        [JOB],
        WHY,
    ),
    Route(
        "POST /v1/jobs/{id}/retry",
        "write",
        "generator.retry.post",
        "retryJob",
        "Rerun what did not succeed, as a new job",
        {
            200: Returns("The job that already retries this one.", replies.Job),
            201: Returns("The new job.", replies.Job),
            409: Returns(
                "The job is still open, is part of another, has nothing to rerun, or has a "
                "retry with another `from`.",
                replies.ProblemDetails,
            ),
        },
        [JOB],
        Body("RetryDocument", {"from": ["main"]}, required=False),
    ),
    Route(
        "POST /v1/uploads",
        "write",
        "generator.uploads.post",
        "createUpload",
        "Get a place for the items of a large batch",
        {201: Returns("Its `id` goes in a step's `items_upload`.", replies.Upload)},
        [
            parameters.namespace("The namespace whose jobs may name it, by default the key's own."),
            parameters.idempotency_key("A repeat with the same key gets the same `id`."),
        ],
    ),
]
