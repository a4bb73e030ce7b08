package golangci

import (
	"fmt"
	"strings"

	"github.com/golangci/plugin-module-register/register"
	"golang.org/x/tools/go/analysis"

	"github.com/graphvet/graphvet/analyzer"
	"github.com/graphvet/graphvet/internal/ruleid"
)

func init() { register.Plugin("graphvet", newPlugin) }

type settings struct {
	Enable  []string `json:"enable"`
	Disable []string `json:"disable"`
}

type plugin struct {
	rules ruleid.Selection
}

func newPlugin(raw any) (register.LinterPlugin, error) {
	s, err := register.DecodeSettings[settings](raw)
	if err != nil {
		return nil, fmt.Errorf(`the settings are "enable" and "disable", each a list of rule ids: %w`, err)
	}
	var p plugin
	if err := p.rules.Enable(strings.Join(s.Enable, ",")); err != nil {
		return nil, fmt.Errorf("enable: %w", err)
	}
	if err := p.rules.Disable(strings.Join(s.Disable, ",")); err != nil {
		return nil, fmt.Errorf("disable: %w", err)
	}
	return &p, nil
}

func (*plugin) GetLoadMode() string { return register.LoadModeTypesInfo }

// BuildAnalyzers returns a copy of the analyzer that reports the chosen rules.
func (p *plugin) BuildAnalyzers() ([]*analysis.Analyzer, error) {
	a := *analyzer.Analyzer
	a.Run = func(pass *analysis.Pass) (any, error) {
		filtered := *pass
		filtered.Report = func(d analysis.Diagnostic) {
			if p.rules.On(d.Category) {
				d.Related = nil // golangci-lint would make an issue of each
				pass.Report(d)
			}
		}
		return analyzer.Analyzer.Run(&filtered)
	}
	return []*analysis.Analyzer{&a}, nil
}
