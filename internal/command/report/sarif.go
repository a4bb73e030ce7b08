package report

import (
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/report/excerpt"
	"github.com/graphvet/graphvet/internal/command/report/explain"
	"github.com/graphvet/graphvet/internal/command/report/fingerprint"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// The parts of SARIF 2.1.0 that are used, under the standard's own names.
type (
	sarifLog struct {
		Schema  string `json:"$schema"`
		Version string `json:"version"`
		Runs    []run  `json:"runs"`
	}
	run struct {
		Tool struct {
			Driver toolComponent `json:"driver"`
		} `json:"tool"`
		Invocations        []invocation                `json:"invocations"`
		OriginalURIBaseIDs map[string]artifactLocation `json:"originalUriBaseIds"`
		ColumnKind         string                      `json:"columnKind"`
		Results            []result                    `json:"results"`
	}
	toolComponent struct {
		Name           string                `json:"name"`
		Version        string                `json:"version,omitempty"`
		InformationURI string                `json:"informationUri"`
		Rules          []reportingDescriptor `json:"rules"`
	}
	reportingDescriptor struct {
		ID                   string  `json:"id"`
		ShortDescription     message `json:"shortDescription"`
		FullDescription      message `json:"fullDescription"`
		Help                 message `json:"help"`
		HelpURI              string  `json:"helpUri"`
		DefaultConfiguration struct {
			Level level `json:"level"`
		} `json:"defaultConfiguration"`
	}
	invocation struct {
		ExecutionSuccessful bool           `json:"executionSuccessful"`
		Notifications       []notification `json:"toolExecutionNotifications,omitempty"`
	}
	notification struct {
		Level     level      `json:"level"`
		Message   message    `json:"message"`
		Locations []location `json:"locations,omitempty"`
	}
	result struct {
		RuleID              string            `json:"ruleId"`
		RuleIndex           int               `json:"ruleIndex"`
		Level               level             `json:"level"`
		Message             message           `json:"message"`
		Locations           []location        `json:"locations"`
		RelatedLocations    []location        `json:"relatedLocations,omitempty"`
		CodeFlows           []codeFlow        `json:"codeFlows,omitempty"`
		PartialFingerprints map[string]string `json:"partialFingerprints"`
	}
	message struct {
		Text     string `json:"text"`
		Markdown string `json:"markdown,omitempty"`
	}
	location struct {
		ID       int `json:"id,omitempty"`
		Physical struct {
			Artifact artifactLocation `json:"artifactLocation"`
			Region   region           `json:"region,omitzero"`
			Context  region           `json:"contextRegion,omitzero"`
		} `json:"physicalLocation"`
		Logical []logicalLocation `json:"logicalLocations,omitempty"`
		Message message           `json:"message,omitzero"`
	}
	artifactLocation struct {
		URI    string `json:"uri"`
		BaseID string `json:"uriBaseId,omitempty"`
	}
	region struct {
		StartLine   int     `json:"startLine"`
		StartColumn int     `json:"startColumn,omitempty"`
		EndLine     int     `json:"endLine"`
		EndColumn   int     `json:"endColumn,omitempty"`
		Snippet     message `json:"snippet,omitzero"`
	}
	logicalLocation struct {
		Name               string `json:"name"`
		FullyQualifiedName string `json:"fullyQualifiedName"`
		Kind               string `json:"kind"`
	}
	codeFlow struct {
		ThreadFlows []threadFlow `json:"threadFlows"`
	}
	threadFlow struct {
		Locations []threadFlowLocation `json:"locations"`
	}
	threadFlowLocation struct {
		Location     location `json:"location"`
		NestingLevel int      `json:"nestingLevel"`
	}
)

const (
	sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
	homePage    = "https://github.com/graphvet/graphvet"
	sourceRoot  = "%SRCROOT%"
)

// In a SARIF message, braces mark a placeholder and "[text](target)" a link.
var (
	escapeBraces   = strings.NewReplacer("{", "{{", "}", "}}")
	escapeBrackets = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`)
)

func sarifText(s string) message {
	s = Plain(s)
	if strings.Contains(s, "](") {
		s = escapeBrackets.Replace(s)
	}
	return message{Text: escapeBraces.Replace(s)}
}

type sarifWriter struct {
	root   string
	source excerpt.Reader
	seen   map[string]int // how often each fingerprint has occurred
}

func writeSARIF(w io.Writer, r Report) error {
	s := sarifWriter{root: repositoryRoot(r.Dir), source: excerpt.Reader{Files: r.Files}, seen: map[string]int{}}
	out := run{
		Invocations:        []invocation{s.invocation(r.Gaps)},
		OriginalURIBaseIDs: map[string]artifactLocation{sourceRoot: {URI: strings.TrimSuffix(fileURI(s.root), "/") + "/"}},
		ColumnKind:         "utf16CodeUnits",
		Results:            []result{},
	}
	out.Tool.Driver = toolComponent{Name: "graphvet", Version: r.Version, InformationURI: homePage, Rules: sarifRules()}
	for _, f := range r.Findings {
		out.Results = append(out.Results, s.result(f))
	}
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(sarifLog{Schema: sarifSchema, Version: "2.1.0", Runs: []run{out}})
}

func sarifRules() []reportingDescriptor {
	var rules []reportingDescriptor
	for _, id := range ruleid.All() {
		rule, _ := explain.Lookup(id)
		d := reportingDescriptor{
			ID:               id,
			ShortDescription: sarifText(rule.Summary),
			FullDescription:  sarifText(rule.Summary + " " + rule.Why),
			// Viewers show help as it is, so its code keeps its single braces.
			Help:    message{Text: rule.Text(), Markdown: rule.Markdown},
			HelpURI: homePage + "/blob/main/docs/rules.md#" + id,
		}
		d.DefaultConfiguration.Level = ruleLevel(id)
		rules = append(rules, d)
	}
	return rules
}

// invocation counts a run as failed only if the checker did. Services drop the
// results of a failed run, and in SARIF a notification that is an error makes one.
func (s *sarifWriter) invocation(gaps []Gap) invocation {
	in := invocation{ExecutionSuccessful: true}
	for _, g := range gaps {
		n := notification{Level: levelWarning, Message: sarifText(g.Message)}
		if g.Failed {
			n.Level, in.ExecutionSuccessful = levelError, false
		}
		if g.Pos.File != "" {
			n.Locations = []location{s.location(g.Pos, "")}
		}
		in.Notifications = append(in.Notifications, n)
	}
	return in
}

func (s *sarifWriter) result(f finding.Finding) result {
	sum := fingerprint.Of(f, &s.source).Sum()
	s.seen[sum]++
	primary := s.location(f.Pos, "")
	chain := []threadFlowLocation{{Location: primary}}
	if f.Function != "" {
		primary.Logical = []logicalLocation{{Name: f.Function, FullyQualifiedName: f.Package + "." + f.Function, Kind: "function"}}
	}
	res := result{
		RuleID:              f.Rule,
		RuleIndex:           slices.Index(ruleid.All(), f.Rule),
		Level:               levelOf(f),
		Message:             sarifText(f.Message),
		Locations:           []location{primary},
		PartialFingerprints: map[string]string{"graphvet/v1": fmt.Sprintf("%s:%d", sum, s.seen[sum])},
	}
	for _, related := range f.Related {
		at := s.location(related.Pos, related.Message)
		if related.Role == finding.Chain {
			chain = append(chain, threadFlowLocation{Location: at, NestingLevel: len(chain)})
			continue
		}
		at.ID = len(res.RelatedLocations) + 1
		res.RelatedLocations = append(res.RelatedLocations, at)
		// GitHub shows a related location only if the message links to it.
		res.Message.Text += fmt.Sprintf("\n[%s](%d)", escapeBraces.Replace(escapeBrackets.Replace(Plain(related.Message))), at.ID)
	}
	if len(chain) > 1 {
		res.CodeFlows = []codeFlow{{ThreadFlows: []threadFlow{{Locations: chain}}}}
	}
	return res
}

func (s *sarifWriter) location(pos finding.Position, text string) location {
	at := location{Message: sarifText(text)}
	if name, below := relative(s.root, pos.File); below {
		// A colon in the first segment would make it a scheme.
		uri := (&url.URL{Path: filepath.ToSlash(name)}).EscapedPath()
		at.Physical.Artifact = artifactLocation{URI: strings.ReplaceAll(uri, ":", "%3A"), BaseID: sourceRoot}
	} else {
		at.Physical.Artifact = artifactLocation{URI: fileURI(name)}
	}
	if pos.Line < 1 {
		return at
	}
	at.Physical.Region = region{StartLine: pos.Line, EndLine: pos.Line}
	if line, offset, ok := s.source.Line(pos); ok {
		column := func(offset int) int { return len(utf16.Encode([]rune(line[:offset]))) + 1 }
		start, end := excerpt.Extent(line, offset)
		at.Physical.Region.StartColumn, at.Physical.Region.EndColumn = column(start), column(end)
		at.Physical.Context = region{StartLine: pos.Line, EndLine: pos.Line, Snippet: message{Text: line}}
	}
	return at
}

func fileURI(name string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(name), "/")}).String()
}
