package wire

// The fields of pprof's profile.proto, by message. google/pprof does not export them.
const (
	ProfileSampleType, ProfileSample, ProfileMapping, ProfileLocation, ProfileFunction = 1, 2, 3, 4, 5
	ProfileString, ProfileTime, ProfileDuration, ProfilePeriodType, ProfilePeriod      = 6, 9, 10, 11, 12
	ProfileComment, ProfileDefaultType                                                 = 13, 14

	ValueTypeName, ValueTypeUnit             = 1, 2
	SampleLocation, SampleValue, SampleLabel = 1, 2, 3
	LabelKey, LabelText, LabelNumber         = 1, 2, 3

	MappingID, MappingStart, MappingLimit, MappingOffset, MappingFile, MappingBuildID = 1, 2, 3, 4, 5, 6
	MappingHasFunctions, MappingHasFiles, MappingHasLines, MappingHasInlined          = 7, 8, 9, 10

	LocationID, LocationMapping, LocationAddress, LocationLine                = 1, 2, 3, 4
	LineFunction, LineNumber                                                  = 1, 2
	FunctionID, FunctionName, FunctionSymbol, FunctionFile, FunctionStartLine = 1, 2, 3, 4, 5
)
