"""What a caller needs to know of each route beyond its summary. OpenAPI and the API page show these."""

_RECORD_FILTERS = (
    "`selector`, `class` and `provider` read what the cluster had at the time, so deleted clusters match. "
    "With `at`, a record that was then open is shown as it stood."
)
_RECORD_TOTALS = (
    "`totals` sums up all the records that match. `outcomes` counts them. `medianSeconds` and "
    "`longestSeconds` are of the `timed` records: those that ended `Completed`, `CompletedWithDrift` or "
    "`Unconfirmed`, and whose start was witnessed. `untimed` counts those left out for their start. "
    "`timeLost` gives the seconds held and stalled by `cause`, open records included. The cause is null "
    "where none was known or kept."
)
_BY_LABEL = (
    "With `by=KEY`, `by.rows` has a row for each `value` of that label, and one with null for the clusters "
    "that lack it. A row has `clusters`, and `counts` by {}. A count of zero is left out, and each `url` "
    "lists exactly the clusters counted."
)
_SOAK = (
    "`soakEndsAt`, of the answer and of each cluster, is the earliest that the soak can end. For a soak that "
    "is over, it is a time by which it had ended, since history is read only as far back as proves that. "
    "A cluster's `soak` gives `since`, `servedSeconds`, `restartedBy` and `stoppedBy`."
)

# Paragraphs, by the name of the route.
NOTES: dict[str, tuple[str, ...]] = {
    "clusters": (
        "The items have no groups, Machines or conditions: follow `url` for those. A retired source's "
        "clusters are listed only when `source` names it. Unknown values sort last in either direction.",
        "`version` matches whatever the vendor suffix, and `4.17` matches a distribution's version. "
        "`state` is about versions only, so a cluster with a rollout can be `UpToDate`.",
        "`q` ignores case. Its causes are finding codes, and the first 600 characters of the distinct words "
        "in what the cluster waits on and what ails it. A whole minor or release matches what runs or is "
        "the target.",
    ),
    "cluster": (
        "This is what `capiscope report -o json` prints, with the configured `links`. `missing` says what "
        "could not be read. Unless the cluster is `Healthy`, `healthReason` says why, and `healthCause` "
        "gives the object, its controller's message, since when, and a kubectl line.",
        "`versions` is given for each MachineSet, MachineDeployment and MachinePool, for the control plane "
        "and for all workers together, grouped by exact text and oldest first. A part with no Machines "
        "gives its own `status.versions`, in which `replicas` may be null. `controlPlane.version` is the "
        "lowest current version, and only it falls back on the singular `status.version`. A Machine that "
        "was upgraded in place with no change to its spec has an `appliedVersion`, which then stands for "
        "that spec.",
        "`progress` counts each Machine once. It is `joining` if it has no Node yet and is meant to get "
        "one, `offTarget` if it runs or is declared at another version than the target, and `atTarget` if "
        "its kubelet confirms the target. It is `unknown` if it has a Node but no readable kubelet version, "
        "as are replicas that exist but could not be seen.",
        "`steps` lists the control plane's way through each minor and the workers' turns. They come from "
        "the Cluster's `upgradePlan`, or else from the class's `kubernetesVersions` and the specs. The "
        "estimate's `basis` gives the pace, and says when it relies on the release of groups that are held.",
        "A Machine's `outdated` is null where nothing tells, as in MachinePools. It is also true of a "
        "Machine that an upgrade will replace, even a held one, but the rollout's `outdated` counts only "
        "the others. The rollout's `reasons` gathers what has differed since its start, and its `percent` "
        "is the share of old Machines that are gone and replaced, which never falls.",
        "Each condition, of the old style or the new, has a `meaning`. On a control plane, the ending of a "
        "type tells its polarity, as in `...Healthy` or `...Failed`. A type of unknown polarity is "
        "`Neutral`. A condition that describes an older generation is `stale`, and means `Unknown`.",
    ),
    "cluster-history": (
        "It also answers after the cluster is deleted. It holds the last 1,000 snapshots, and 200 each of "
        "`events` and `changes`. If it says `truncated`, ask again with an earlier `at`.",
    ),
    "machines": (
        "The cluster filters choose clusters, so `name` is the cluster's name. `kubelet`, `osImage`, "
        "`kernel` and `runtime` ignore case, and `2.1.1` also finds 2.1.10. A filter on a value leaves out "
        "the Machines that report none.",
        "`totals` counts the matching Machines by `osImage`, `kernel` and `runtime`, and each count's `url` "
        "lists exactly those. The values come from a Machine's `status.nodeInfo`, or on OpenShift from its "
        "Node. They are null for times that were stored by a release that did not keep them.",
        "Nodes for which no Machine is seen, as in managed pools, are not listed. `unlisted` gives their "
        "number, and names up to 20 clusters in which even that is unknown. It follows the cluster filters "
        "except `q`.",
        "The CSV is streamed, so polls can be stored while it is sent. Pass a past `at` to export one "
        "moment.",
    ),
    "clusterclasses": (
        "`selector` reads the class's own labels. Each class counts its clusters by `reach`.",
        "`outdatedRefsFrom` says how `outdatedRefs` was found. `ContractLabels` are the "
        "`cluster.x-k8s.io/<contract>` labels of the providers' CRDs, read by the controller's own rule. "
        "They win when they cover every ref, and work for a class that is paused or was never reconciled. "
        "`Condition` is the message of `RefVersionsUpToDate`, in the format of any release. If it is null, "
        "neither could tell, and an empty `outdatedRefs` proves nothing.",
    ),
    "sources": (
        "`providers` compares versions across sources, with `behind` and `changedAt`. `releaseFeed` has each "
        "product's age and error, and is null with no feed. `notifications` has each route's `backlog`, last "
        "success and error, and is null for a limited reader.",
        "With `at`, both of those are null, and each source has its state, error, warnings and providers of "
        "that time. For polls by a release that did not store these, only the times are known. A source that "
        "was added later is not listed, but totals and the gate name it as not yet read.",
    ),
    "summary": (
        "`settled` counts what is `UpToDate` with no rollout, and `acknowledged` gives the acknowledged "
        "clusters' part of the counts. `needsLook` counts the clusters that need a look, the broken classes "
        "and the doubtful sources.",
        _BY_LABEL.format("`state`, `rollout` and `health`"),
    ),
    "upgrades": (
        "`from` is the oldest version that had to move, and `to` the target. If only groups move, to "
        "versions of their own, `to` is the highest of those. `startedAt`, `controlPlaneFinishedAt` and "
        "`finishedAt` are the times of the polls that saw these happen. `startWitnessed` is false if the "
        "upgrade was under way, or over, when first seen, and `startedAt` is then the objects' best "
        "evidence.",
        "`heldSeconds` and `stalledSeconds` count the time between two readings that both show that state "
        "and are at most `staleAfter` apart. `delays` lists each hold and stall with its cause. "
        "`missedPolls` lists the periods longer than `staleAfter` in which the upgrade could not be seen.",
        _RECORD_TOTALS,
        f"`q` also reads the steps' versions and the reasons of delays. {_RECORD_FILTERS}",
    ),
    "rollouts": (
        f"`version` is what the cluster runs. {_RECORD_FILTERS} Its `machines` is then null.",
        _RECORD_TOTALS,
    ),
    "events": (
        "An event's `message` is capiscope's own sentence, its `cause` holds the controller's or server's "
        "words, and its `url` is the page of its subject as it was then. `prunedBefore` is the time before "
        "which events are past the retention limit.",
        "`source`, `namespace`, `name`, `q`, `class`, `selector`, `provider`, `version` and `cause` read "
        "what the event recorded, so deleted clusters and retired sources match. The other cluster filters "
        "keep the events of the clusters that match now, or at `at`.",
        "Follow `next` until it is null: events that arrive meanwhile cause no repeat and no gap. One "
        "request examines at most 10,000 events, so a page can be short or empty and still have a `next`. "
        "`searchedTo` then says how far it got. The CSV is streamed, and searches to the end.",
        "A reader who is limited to some namespaces gets their events, with gaps in the ids, and learns "
        "that a source failed or recovered but not why. A plan's events go only to readers who see "
        "everything.",
    ),
    "findings": (
        "`groups` has a count for each code. Filters that describe clusters keep the findings of the classes "
        "that those clusters use, and drop those of sources.",
        "`since` is the date itself for end of life and certificates, the condition's time for a broken "
        "class, and otherwise the first reading that showed the finding. It is null if the finding was "
        "there at the first reading, came with new rules, or followed a reading that could not see "
        "everything.",
    ),
    "wave": (
        "`positions` counts the clusters, `stalls` groups the stalled ones by cause, and `ready` and "
        "`blockers` count those not yet asked. `earlierStalls` groups those that are stalled on an upgrade "
        "short of the version, and so are not `Stalled` here. `position`, `cause`, `ready`, `blocker` and "
        "`stalledEarlier` narrow `items` and leave the counts alone.",
        "A cluster's `ready` is null unless a version is left to ask for, and is checked against the floor "
        "for that cluster's minor. Its `blockers` say what stops it, and its `cautions` what else to know.",
        "`history` gives `done` and `counted` at up to 26 past times, as `wave?at=` would without `soak`. "
        "It begins with the first upgrade to the version, at `createdAfter`, or a week ago for a class, a "
        "runtime or an image.",
        _SOAK,
        _BY_LABEL.format("`position`"),
    ),
    "gate": (
        "Read `verdict`. `reason` says why, `goal` repeats the goal, and `blocking` lists the clusters in "
        "the way, each with its first few `machinesInTheWay`. `skipped` lists those that were not judged, "
        "`accepted` the parts that `acceptUnconfirmed` let through, and `doneUnhealthy` the first clusters "
        "that pass while `Degraded` or `Unavailable`. For a plan, `rings` gives each ring's state, verdict "
        "and reason.",
        "`scope` says which sources, namespaces and selector were judged. `scope.limited` is true if the "
        "token sees only part of the fleet, and `scope.sourceNamespaces` lists the sources that read only "
        "some namespaces. `q` searches neither versions nor causes here or on the wave, since those change "
        "as a cluster moves.",
        "`readAfter` turns `Done` into `Unknown` until every polled source in scope has been read since "
        "then, and `awaitedSources` names those that have not. Ingested sources are exempt.",
        "An answer with `warnings` is never `Done`. They suggest what was meant when a `namespace`, "
        "`class`, `provider` or `source` matches no cluster at all, or a `name` none given the other "
        "filters; when `toClass` names a class that does not exist and that no cluster uses; and when a "
        "version is far from all that the matching clusters run: by ten minors or more, a lost digit (`4.1` "
        "for `4.10`) or a major.",
        _SOAK,
    ),
    "plan": (
        "A soaking ring has `soakEndsAt`, or else `clockStopped` says why nobody can tell. In a ring that "
        "has passed, `trouble` lists the clusters that left the goal or turned `Unavailable`, and `movedOn` "
        "counts those in a later upgrade.",
        "`noForecast` says why there is no `forecast`. `missed` lists the due dates that will not hold, and "
        "`certain` marks those that no pace would save.",
    ),
}
