# Rounds that say whether a photo shows a thing. They are model-written. One of each [this/that] is picked.
"yes":
  - "[is there/do you see/can you see/does it show/does the picture have] {a}[/ in it/ anywhere/ in the photo]? [yes/yeah/yep/sure/yes, there is/I think so]"
  - "[are there any/any/what about/do you see any] {nouns}? [yes/yes, a few/yup/there are/of course]"
  - "[with/and/also/plus/it has/there is/there's/I can see/it should have/show me one with/include] {a}"
  - "[with/and/also/there are/I want/it shows some/lots of/look for] {nouns}"
  - "{a} [is visible/is in it/appears somewhere/should be there/is nearby/can be made out]"
  - "{noun}"
"no":
  - "[is there/do you see/can you see/does it show/does the picture have] {a}[/ in it/ anywhere/ in the photo]? [no/nope/nah/no, there isn't/I don't think so/not that I can see]"
  - "[are there any/any/what about/do you see any] {nouns}? [no/none/not one/there aren't/no {nouns}]"
  - "[no/without/without any/there are no/it has no/I don't want/exclude/leave out the/remove the/nothing with/zero] {nouns}[/, please/ at all/ this time]"
  - "[not/there isn't/it doesn't have/I can't see/without/it shouldn't show/it lacks] {a}[/ either/ nearby/ to be found]"
  - "[no/there is no/there's no/minus the/get rid of the] {noun}"
yes_after_no:
  - "[actually/sorry/wait/my mistake/on second thought], [there is/it does have/I do see/yes to] {a}[/ after all]"
no_after_yes:
  - "[actually/sorry/wait/my mistake/on second thought], [there is no/it has no/I see no/drop the] {noun}[/ after all]"
