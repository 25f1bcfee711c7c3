package branch

// A NoteCode is the kind of a note, for programs to act on. A code keeps its meaning,
// and later releases may add codes.
type NoteCode string

// Of the target, and of the profile as a whole.
const (
	TargetStopped   NoteCode = "target_stopped"
	EndedEarly      NoteCode = "ended_early"
	SeveralVersions NoteCode = "several_versions"
	MoreNotes       NoteCode = "more_notes"
	// Unclassified is the code of notes that were stored without one.
	Unclassified NoteCode = "unclassified"
)

// Of samples and their names.
const (
	NoSamples          NoteCode = "no_samples"
	SamplesMissing     NoteCode = "samples_missing"
	SamplesLeftOut     NoteCode = "samples_left_out"
	FrequencyLowered   NoteCode = "frequency_lowered"
	NoEBPF             NoteCode = "no_ebpf"
	TimeEstimated      NoteCode = "time_estimated"
	StacksIncomplete   NoteCode = "stacks_incomplete"
	NamesMissing       NoteCode = "names_missing"
	Stripped           NoteCode = "stripped"
	NamesUnchecked     NoteCode = "names_unchecked"
	JITNamesMissing    NoteCode = "jit_names_missing"
	JavaNamesMissing   NoteCode = "java_names_missing"
	PythonNamesMissing NoteCode = "python_names_missing"
)

// Of branch records and probes.
const (
	RecordsMissing NoteCode = "branch_records_missing"
	NoProbes       NoteCode = "no_probes"
	ProbesLimited  NoteCode = "probes_limited"
	ProbeSummary   NoteCode = "probe_summary"
)

// Of counts.
const (
	NoCounts       NoteCode = "no_counts"
	CountsPartial  NoteCode = "counts_partial"
	RanUncounted   NoteCode = "ran_uncounted"
	WindowShort    NoteCode = "window_short"
	CountersLeftOn NoteCode = "counters_left_on"
	NoGuard        NoteCode = "no_guard"
	ValuesPartial  NoteCode = "values_partial"
	NoBursts       NoteCode = "no_bursts"
	BurstsMissed   NoteCode = "bursts_missed"
	BurstSummary   NoteCode = "burst_summary"
	FilesMissing   NoteCode = "files_missing"
	NothingMatched NoteCode = "nothing_matched"
)
