package rewrite

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

var siteText = regexp.MustCompile(`(?:typeof \$g=="object"&&)?typeof [$g.]+=="function"&&(?:[$g.]+\((\d+)\)|\+\+[$g.]+n\[(\d+)\])`)

var siteBlock = regexp.MustCompile(`\{(#\d+)\}`)

// brief writes each site as # and its counter, with a semicolon for its braces, and drops the top level's.
func brief(code []byte) string {
	return strings.Replace(siteBlock.ReplaceAllString(siteText.ReplaceAllString(string(code), "#$1$2"), "$1;"), ";var{}=(#0,0);", "", 1)
}

// In a function, the body alone is compared.
func TestBodies(t *testing.T) {
	for _, test := range [][2]string{
		{"if(a)b;else if(c)d", "if(a){#2;b;}else if((#3,c)){#4;d}else{#5;}"},
		{"if(a)function g(){}", "if((a)?(#2,1):(#3,0))function g(){#4;}"},
		{"a&&b&&c", "(a||(#3,0))&&(#2,b||(#5,0))&&(#4,c)"},
		{"a\nb||c", "a\n;(b&&(#3,1))||(#2,c)"},
		{"return a??b", "{var $v}return ($v=a,$v==null?#2:#3,$v)??b"},
		{"return a?b:c?d:e", "return a?(#2,b):(#3,c)?(#4,d):(#5,e)"},
		{"delete a?.b", "{var $v}delete ($v=a,$v==null?#3:#2,$v)?.b"},
		{"a.b?.(c)", "{var $v,$s0}($s0=0,($v=a.b?.(($s0=1,#2,c)),$s0==0&&#3,0,$v))"},
		{"a||=()=>{}", "{var $v,$s0}($s0=0,($v=a||=($s0=1,#2,{a:()=>{#4;}}.a),$s0||#3,$v))"},
		{"let{a=1,b}=c", `let{a=(#2,1),[(#4,"b")]:b}=c`},
		{"let[a=b()]=c", "let[a=[(#2,b()),#4][0]]=c,{}=(#5,0)"},
		{"while(a)b", "while((a)||(#3,0)){#2;b}"},
		{"for(;;)a", "for(;;)a"},
		{"l:for(let a of b)break l", "$l2:{l:for(let a of b){#2;break $l2}#3;}"},
		{"for(let[a]of b);", "$l2:{for( const $e of b){#2;let[a]=$e;;}#3;break $l2;let a;}"},
		{"switch(a){case 1:case 2:b}", "{var $s0}{{$s0=0}switch(a){default:#4;{break}case 1:#2;{$s0=1}case 2:{$s0||#3}b}}"},
		{"try{a}catch{}", "try{{a}#3;}catch{#2;}"},
		{"try{return}catch{}", "{var $s0}{{$s0=1}try{{return}}catch{{$s0=0}#2;}finally{$s0&&#3}}"},
		{"g(async a=>await a||b)", "g(async a=>{#2;return ($v=>($v?#4:#3,$v))(await a)||b})"},
		{"g(function(){'use strict'})", "g(function(){'use strict';#2;})"},
		{"g(function(){'use asm';if(a);})", "g(function(){'use asm';if(a);})"},
	} {
		got := brief(instrument(t, "function f(){"+test[0]+"}", syntax.Dialect{}).Code)
		if got = strings.TrimSuffix(strings.TrimPrefix(got, "function f(){#1;"), "}"); got != test[1] {
			t.Errorf("%s\ngot  %s\nwant %s", test[0], got, test[1])
		}
	}
}

func TestSitesForExactLines(t *testing.T) {
	for _, test := range [][2]string{
		{"a()\nb()", "a();#2;\nb()"},
		{"let a=1,b\nc", "let a=1,b\nc"},
		{"a();function g(){}b", "a();function g(){#2;}#3;b"},
		{"for(;;)a", "for(;;){#2;a}"},
		{"try{a}finally{b}", "try{a}finally{#2;b}"},
		{"l:{try{break l}finally{}}a", "l:{try{break l}finally{}}#2;a"},
		{"{using a=null}b", "{using a=null}#2;b"},
		{"try{using a=b}catch{}", "try{{using a=b}#3;}catch{#2;}"},
		{"while(a)break;b", "while((a)||(#3,0)){#2;break;}b"},
		{"for(let a of b)break;c", "$l2:{for(let a of b){#2;break $l2;}#3;}#4;c"},
		{"switch(a){case 1:b;default:}", "{var $s0}{{$s0=0}switch(a){case 1:#2;b;#4;{$s0=1}default:{$s0||#3}}}"},
	} {
		got := brief(instrumentWith(t, "function f(){"+test[0]+"}", Options{ExactLines: EveryLine}).Code)
		if got = strings.TrimSuffix(strings.TrimPrefix(got, "function f(){#1;"), "}"); got != test[1] {
			t.Errorf("%s\ngot  %s\nwant %s", test[0], got, test[1])
		}
	}
}

func TestFiles(t *testing.T) {
	for _, test := range [][2]string{
		{"", ""},
		{"\ufeff#!/bin/node\r\nif(a)b", "\ufeff#!/bin/node\r\nif(a){var{}=(#1,0);b}else{var{}=(#2,0);}"},
		{"try{}catch{}switch(a){default:case 1:}", "try{{}var{}=(#2,0);}catch{var{}=(#1,0);}{let $s0=0;switch(a){default:var{}=(#3,0);var{}=($s0=1,0);case 1:var{}=($s0||#4,0);}}"},
		{"a&&b", "($v=>($v?#1:#2,$v))(a)&&b"},
		{"a//\u2028?b:c", "a//\u2028?(#1,b):(#2,c);"},
		{"a=/[/]&&/;b<!--c?d:e", "a=/[/]&&/;b<!--c?d:e"},
		{"await /a||b/g;export{}", "await /a||b/g;export{}"},
		{"enum A{b=c?1:2};type T=U extends V?1:2", "enum A{b=c?1:2};type T=U extends V?1:2"},
	} {
		d := syntax.Dialect{TypeScript: strings.HasPrefix(test[0], "enum")}
		if got := brief(instrument(t, test[0], d).Code); got != test[1] {
			t.Errorf("%s\ngot  %s\nwant %s", test[0], got, test[1])
		}
	}
}

func TestSitesCallOnlyInFunctionsWithoutTry(t *testing.T) {
	for source, want := range map[string]string{
		"a?b:c":                                     "+++",
		"()=>a?b:c":                                 "+ccc",
		"(a=1)=>{try{}finally{a?b:c}}":              "+++++",
		"()=>{try{()=>a}finally{}a?b:c}":            "++c++",
		"()=>{()=>{try{}finally{}};a?b:c}":          "+c+cc",
		"()=>{(class{static{try{}catch{}}});a?b:c}": "+c++cc",
	} {
		got := ""
		for _, site := range siteText.FindAllSubmatch(instrument(t, source, syntax.Dialect{}).Code, -1) {
			got += map[bool]string{true: "c", false: "+"}[site[1] != nil]
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestModuleSyntax(t *testing.T) {
	for source, want := range map[string]bool{
		"import 'a'": true, "export {}": true, "import.meta.url": true, "await a": true, "for await(a of b);": true,
		"import('a')": false, "var await; await(1)": false, "async()=>await a": false,
		"await /a/.test(b)": true, "await /=/": true, "await ++a": true, "await of": true,
		"await / 2": false, "await /= 2": false, "await++": false, "for(await of a);": false,
	} {
		instrument(t, source, syntax.Dialect{})
		tree, err := syntax.Parse([]byte(source), syntax.Dialect{})
		if err != nil {
			t.Fatal(err)
		}
		if got := tree.Module; got != want {
			t.Errorf("%s: got %v", source, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	deep := func(open, shut string) string {
		return strings.Repeat(open, 1_000_000) + strings.Repeat(shut, 1_000_000)
	}
	for _, test := range [][2]string{
		{"a\n  'b", "line 2, column 3: the string does not end"},
		{"if (a) const b = 1", "unexpected token"},
		{"while (a) function b() {}", "a declaration cannot stand here"},
		{"a ?? b || c", "cannot be mixed"},
		{"for (async of a);", "cannot assign to async"},
		{"new a?.b()", "unexpected token"},
		{"await /a||b/g", "column 7: this reads differently in a script and in a module"},
		{"(a.b?.().c)()", "cannot count"},
		{"a ||= eval('var b')", "cannot count"},
		{"a" + strings.Repeat("?.b", 201), "too long to count"},
		{deep("(", ")"), "nested over 2000 deep"},
		{deep("{", "}"), "nested over 2000 deep"},
		{deep("a=>", ""), "nested over 2000 deep"},
		{deep("`${", "}`"), "nested over 2000 deep"},
		{deep("if(a)", ""), "nested over 2000 deep"},
		{strings.Repeat(" ", table.MaxFileSize+1), "over 64 MiB"},
	} {
		if _, err := Instrument([]byte(test[0]), Options{Global: "$"}); err == nil || !strings.Contains(err.Error(), test[1]) {
			t.Errorf("%.30s: got %v, want %q", test[0], err, test[1])
		}
	}
}

// Exponential or quadratic work on these would outlast the test's timeout.
func TestLongChainsAndAmbiguousNests(t *testing.T) {
	const n = 30_000
	for source, want := range map[string]int{
		strings.Repeat("if(a)b;else ", n) + ";":                        n,
		strings.Repeat("a?b:", n) + "c":                                n,
		strings.Repeat("a&&", n) + "b":                                 n,
		strings.Repeat("a+", n) + "b":                                  0,
		strings.Repeat("(a=", 100) + "1" + strings.Repeat(")", 100):    0,
		strings.Repeat("(a=", 100) + "1" + strings.Repeat(")=>1", 100): 200,
		strings.Repeat("[a=", 100) + "1" + strings.Repeat("]=b", 100):  100,
	} {
		result := instrument(t, source, syntax.Dialect{TypeScript: true})
		if len(result.Sites) != want || len(result.Unit.Encode()) > 100*n {
			t.Errorf("%.30s: got %d sites, want %d", source, len(result.Sites), want)
		}
	}
}

func TestNames(t *testing.T) {
	const source = "function a(){}; b=()=>{}; c.d=function(){}; ({e(){}, get f(){}, 'g':()=>{}}); class H{constructor(){} #i=()=>{}}; j(()=>{})"
	var names []string
	for _, f := range instrument(t, source, syntax.Dialect{}).Unit.Files[0].Functions {
		names = append(names, f.Name)
	}
	if got, want := strings.Join(names, ","), "(top level),a,b,c.d,e,get f,'g',H,#i,(anonymous)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEncloses(t *testing.T) {
	for source, want := range map[string]string{
		"if(a){b}else{c}":                     "[] []",
		"if(a){\nb\n}else{\nc\n}":             "[{2 2}] [{4 4}]",
		"if(a)\nb\nelse\nc":                   "[{2 2}] [{4 4}]",
		"if(a)return\nb\nc":                   "[] [{2 3}]",
		"if(a){\nb\n}else if(c){\nd\n}":       "[{2 2}] [{3 4}] [{4 4}] []",
		"x=a\n?b\n:c":                         "[{2 2}] [{3 3}]",
		"switch(a){\ncase 1:\nb\ncase 2:\nc}": "[{3 3}] [] []",
	} {
		var got []string
		for _, d := range decisionsOf(resolve(t, instrument(t, source, syntax.Dialect{}).Unit, nil)) {
			for _, o := range d.Outcomes {
				got = append(got, fmt.Sprint(o.Encloses))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %s, want %s", source, got, want)
		}
	}
}

func TestProjectLeavesOutWhatHasNoPartner(t *testing.T) {
	compiled := must(Instrument([]byte("if(a)b;if(c)d"), Options{Global: "$", Keep: func(p Point) bool { return p.Offset == 0 }}))
	projection := must(Project([]byte("x\nif (a)\n  b\nif (c)\n  d"), syntax.Dialect{}, compiled.Top, nil, func(p Point) *Site {
		return compiled.Sites.At(p.Offset - 2)
	}))
	compiled.Unit.Files[0] = projection.File
	file := resolve(t, compiled.Unit, []uint64{7, 3, 4, 0, 0})
	got := ""
	for _, d := range decisionsOf(file) {
		got += fmt.Sprintf("%s at %d: %d %d;", d.Kind, d.Line, d.Outcomes[0].Count, d.Outcomes[1].Count)
	}
	for _, l := range file.Lines {
		got += fmt.Sprintf(" %d:%d", l.Line, l.Count)
	}
	if want := "if at 2: 3 4; 1:7 2:7 3:3 4:7"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// FuzzInstrument checks that whatever is accepted keeps its lines, has a table that resolves,
// and has the points that Survey reports.
func FuzzInstrument(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/cases/*")) {
		d := dialectOf(path)
		for line := range strings.Lines(string(must(os.ReadFile(path)))) {
			f.Add(line, d.TypeScript, d.JSX)
		}
	}
	f.Fuzz(func(t *testing.T, source string, typeScript, jsx bool) {
		d := syntax.Dialect{TypeScript: typeScript, JSX: jsx}
		if _, err := Instrument([]byte(source), Options{Dialect: d, Global: "$"}); err != nil {
			return
		}
		result := instrumentWith(t, source, Options{Dialect: d, ExactLines: EveryLine})
		resolve(t, result.Unit, nil)
		if points := must(Survey([]byte(source), d)).Points; len(points) != len(result.Sites) {
			t.Errorf("%d points, but %d sites", len(points), len(result.Sites))
		}
	})
}
