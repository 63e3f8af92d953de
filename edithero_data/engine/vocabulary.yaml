# What the engine knows about everyday things. A noun that is only in nouns.tsv takes its kind from there.
#
# nouns   each with its usual longest side in metres, where that differs from the kind's `size`
# mount   how a replacement is fitted: stand (upright on its support), joint, panel, wheel, or fixed (never replaced)
# swaps   the kinds that may replace it; without this, only a part with the same noun may
# takes   the kinds that may be put on it
# hangs   the nouns that may be fixed to its sides
# generic what to call one when looking tells its kind but not its name
# top     what its highest free face is called
# part    the noun wins over others in a name: "dryerDoor" is a door
# sides   own: left and right are the thing's own; otherwise they are those of someone who faces it
kinds:
  # Hosts
  car:
    {size: 4.5, sides: own, top: roof, takes: [cargo, beacon], generic: vehicle, mount: fixed,
     nouns: "car, police car, race car, sports car, toy car, sedan, hatchback, station wagon, SUV, taxi, van 5, ambulance 5.5,
       truck 6, delivery truck 6, fire truck 7, garbage truck 7, bus 10, jeep, pickup 5, tractor 4, tank 7, rover 3, forklift 3"}
  wagon:
    {size: 8, sides: own, takes: [cargo], hangs: [ladder], generic: vehicle, mount: fixed,
     nouns: "wagon, train 10, locomotive 10, tender 6, carriage, trailer 5, cart 2.5, trolley 1.5, siege tower 6, siege ram 4,
       siege catapult 4, siege ballista 4, siege trebuchet 6"}
  boat:
    {size: 8, sides: own, top: deck, takes: [cargo, flag], hangs: [shield, life buoy, tyre], generic: boat, mount: fixed,
     nouns: "boat 5, ship 14, cruise ship 80, sailboat 6, lifeboat 5, canoe 4, raft 3, yacht 12, submarine 20"}
  aircraft:
    {size: 8, sides: own, takes: [beacon, flag], generic: vehicle, mount: fixed,
     nouns: "plane, airplane, helicopter, rocket, spaceship, spacecraft, UFO 5, drone 1, bicycle 1.8, motorcycle 2, scooter 1.5"}
  building:
    {size: 8, top: roof, takes: [flag, rooftop, beacon], hangs: [window, shield, banner, clock, target], generic: building,
     swaps: [building],
     nouns: "building, house, cottage 7, cabin 6, hut 5, shed 4, barn 10, silo 9, church 12, castle 14, tower 9, lighthouse 12,
       windmill 10, watermill, lumber mill, tavern, barracks 10, blacksmith, market, archery range, mine 6, crypt 5, garage 6,
       shop, factory 14, temple 12, chicken coop 3, smelter"}
  ground:
    {size: 16, top: ground, takes: [tree, rock, yard, building, cargo], generic: scene, mount: fixed,
     nouns: "ground, terrain, island, garden 8, yard 8, park, farm, village, forest, hill, lawn 8, field, camp 10, campsite 10,
       graveyard, courtyard 10, meadow, diorama"}
  person:
    {size: 1.8, sides: own, mount: fixed, takes: [hat], hangs: [shield], generic: character,
     nouns: "character, person, man, woman, boy, girl, king, queen, knight, barbarian, mage, wizard, witch, rogue, pirate, soldier,
       farmer, digger, astronaut, alien, robot, skeleton, zombie, vampire, ghost, monster, goblin, orc, snowman, doll, figure"}
  animal:
    {size: 1.5, sides: own, mount: fixed, takes: [hat, cargo], generic: animal,
     nouns: "animal, cat, dog, pug, cow, horse, zebra, llama, pig, sheep, goat, deer, fox, wolf, lion, tiger, elephant, giraffe, rabbit, rat"}
  dinosaur:
    {size: 8, sides: own, mount: fixed, takes: [hat], generic: creature,
     nouns: "dinosaur, dragon, T-rex, apatosaurus, parasaurolophus, stegosaurus, triceratops, velociraptor, lizard, crocodile"}
  fish: {size: 1, sides: own, mount: fixed, takes: [hat], generic: creature, nouns: "fish, clownfish, dolphin, shark, whale, manta ray"}
  bird: {size: .5, sides: own, mount: fixed, takes: [hat], generic: creature, nouns: "bird, duck, chicken, penguin, owl, bat"}
  critter: {size: .3, sides: own, mount: fixed, takes: [hat], generic: creature, nouns: "frog, snake, spider, turtle, crab, beetle, slime"}
  table:
    {size: 1.4, takes: [ornament, lamp, houseplant, device, tableware, bottle, dish, dessert], generic: table,
     nouns: "table, coffee table 1, side table .8, desk, nightstand .6, workbench, counter, altar, shelf 1, shelves 1"}
  cabinet:
    {size: 1, takes: [ornament, lamp, houseplant, device], hangs: [picture frame, mirror, clock], generic: cabinet,
     nouns: "cabinet, bedside cabinet .6, TV cabinet 1.5, dresser 1.2, sideboard 1.5, cupboard 1.6, closet 1.8,
       wardrobe 1.9, bookcase 1.7, piano 1.5, fireplace 1.5, safe .7, locker 1.8"}
  laundry: {size: .9, takes: [houseplant, bottle, cargo], nouns: "washing machine, dryer"}
  kitchen:
    {size: 1, takes: [cookware, tableware, bottle, appliance, dish, dessert, fruit], hangs: [picture frame, clock],
     nouns: "kitchen cabinet, stove, oven, fridge 1.7, dishwasher, microwave .55, kitchen sink, barbecue"}
  seat:
    {size: 1, takes: [cushion, toy], generic: seat,
     nouns: "chair, desk chair, office chair, armchair, sofa 2, couch 2, stool .6, ottoman .7, throne 1.5, bed 2, bunk bed 2"}
  fixture: {size: 1.5, mount: fixed, nouns: "toilet .8, shower 2, bathtub, bathroom cabinet .9, sink .8, mirror .8, radiator 1, coat rack, rug, fan 1, ladder 2"}
  artillery:
    {size: 2, sides: own, swaps: [artillery], hangs: [shield], nouns: "cannon, catapult, ballista, trebuchet, blaster"}

  # Things that stand on others
  tree: {size: 4.5, swaps: [tree, rock, yard], generic: tree, nouns: "tree, pine tree, oak tree, palm tree, fir tree, birch tree, cactus 2.5"}
  rock: {size: 2.5, swaps: [rock, tree, yard], nouns: "rock, rocks, boulder, crystal, stump 1.5, log 2, bush 1.8, hay bale 1.5, mushroom 1.5"}
  yard:
    {size: 3, swaps: [yard, tree],
     nouns: "well, fountain, tent, stall, statue, obelisk, campfire 1.8, bench 2, gravestone 1.5, street light 4, lamp post 4,
       wheelbarrow 1.8, column, pillar, scarecrow 2, mailbox 1.4, sign 1.8, target 1.8, weapon rack 2, dumpster 2"}
  cargo:
    {size: 1, swaps: [cargo], takes: [lamp, ornament, bottle],
     nouns: "crate, barrel, keg, box .8, cardboard box .7, sack .8, chest, suitcase .8, bucket .6, basket .6, toolbox .6, cooler .7"}
  beacon: {size: 1.2, swaps: [beacon], nouns: "satellite dish, radar, siren .6, beacon .6"}
  rooftop: {size: 2, nouns: "chimney, water tower 3, weather vane, solar panel, spire"}
  flag: {size: 2.2, swaps: [flag], nouns: "flag, pennant"}
  ornament:
    {size: .3, swaps: [ornament, houseplant, lamp],
     nouns: "vase, urn .35, clock, globe, trophy, book .25, books, spellbook, candle .22, chalice .22, hourglass, figurine, bust,
       pumpkin, skull .2"}
  toy: {size: .4, swaps: [toy, cushion], nouns: "teddy bear, football .25, gift .3, toy"}
  lamp: {size: .45, swaps: [lamp, houseplant, ornament], nouns: "lamp, table lamp, desk lamp, lantern .35"}
  houseplant: {size: .35, swaps: [houseplant], nouns: "plant, potted plant, flower, flowers, bonsai"}
  device:
    {size: .4, swaps: [device, lamp], nouns: "laptop, radio, speaker, television .7, computer screen .55, telephone .25, camera .2, printer"}
  appliance: {size: .35, swaps: [appliance], nouns: "toaster, coffee machine, blender .4, kettle .28, mixer, knife block .3"}
  cookware: {size: .35, swaps: [cookware], nouns: "pot, pan, frying pan .4, tajine, steamer .3, teapot .25, mortar .2, dish rack .45"}
  tableware: {size: .2, swaps: [tableware, bottle], nouns: "mug .15, cup .15, teacup .15, bowl .22, plate .26, wine glass, jar, jug .25, pitcher .25"}
  bottle: {size: .28, swaps: [bottle, tableware], nouns: "bottle, ketchup bottle .22, soda bottle, wine bottle .32, carton .24, can .14, pepper mill .22"}
  dish:
    {size: .25, swaps: [dish, dessert],
     nouns: "burger .16, sandwich .18, hot dog .2, pizza .35, bread, loaf, baguette .45, taco .18, turkey .4, ham .3, croissant .16, fries .16"}
  dessert:
    {size: .25, takes: [garnish], swaps: [dessert, dish],
     nouns: "cake .28, birthday cake .28, pie, pancakes .22, donut .13, muffin .12, cupcake .11, waffle .18, pudding .16, sundae .2"}
  drink: {size: .18, mount: fixed, nouns: "cocktail, soda, milkshake, coffee, takeaway box, skewer .25"}
  fruit:
    {size: .14, swaps: [fruit],
     nouns: "apple .1, pear .12, banana .2, grapes .18, pineapple .3, watermelon .35, melon .25, coconut, avocado, cabbage .2,
       broccoli .16, cauliflower .18, eggplant .2, onion .1, carrot .2, corn .2, beet, turnip, leek .3, bell pepper"}
  garnish: {size: .04, swaps: [garnish], nouns: "cherry, cherries .05, strawberry, whipped cream .05, butter, olive, cookie .06, ice cream scoop .06"}
  layer:
    {size: .12, swaps: [layer],
     nouns: "patty, cheese, tomato, tomato slice, lettuce, bacon, pancake, fried egg, meat, sausage, vegetables"}
  cushion: {size: .5, swaps: [cushion], nouns: "pillow, cushion"}
  hat: {size: .3, part: true, swaps: [hat], nouns: "hat, helmet, crown, cap, top hat"}

  # Parts
  wheel: {part: true, mount: wheel, swaps: [wheel], nouns: "wheel, tyre"}
  limb: {part: true, mount: joint, nouns: "head, arm, leg, tail, wing, hand, foot, fin, horn, ear, beak, antenna, tentacle, claw"}
  panel: {part: true, mount: panel, nouns: "door, drawer, window, hatch, shutter"}
  fitting:
    {part: true, mount: joint,
     nouns: "lid, roof, turret, gun, sail, cape, spoiler, grille, bumper, straw, handle, knob, blades, propeller, rotor, shade, leaves,
       blanket, mattress, faucet, spout, funnel, mast, track, backpack, engine, headlight, exhaust, backrest, armrest, seat, bun, awning,
       boiler, saddle, cab"}
  carried:
    {size: .9, mount: joint, swaps: [carried],
     nouns: "sword, axe, dagger, knife, staff, wand, crossbow, bow, shield, spear, hammer, club, mace, katana, scythe, torch, bomb"}
  detail:
    {part: true, mount: fixed,
     nouns: "base, frame, cover, top, fence, gate, wall, path, dock, bridge, arrow, paddle, rudder, rigging, shovel, saw, hose, lenses, visor, eyes,
       nose, mouth, hair, beard, belt, sauce, chopstick, lemon, hay, grain, weight, ram, fender, cloth, tray, stairs, porch, balcony,
       pipe, pole, post, meteor, banner, stand, screen, keyboard, windscreen, container, furnace, mill, tier, floor lamp, wall lamp, ceiling lamp,
       picture frame, traffic light, cutter, slicer, wrapper, stick, spoon, fork, spatula, rack, cutting board, cannonball, steering wheel, tenderizer, trunk, tusk,
       peanut butter, corn dog, pizza box, fire basket"}
  piece: {part: true, mount: joint, nouns: ""}  # has no name, and is described by its colour, shape and place
  hung: {mount: fixed, nouns: ""}  # was fixed to the side of something
  body: {part: true, mount: fixed, nouns: "body, torso, hull, chassis, fuselage"}

# Other ways to write a noun.
aliases:
  {leafs: leaves, foliage: leaves, tire: tyre, grill: grille, comforter: blanket, duvet: blanket, quilt: blanket, salad: lettuce,
   cop: police car, police: police car, race: race car, delivery: delivery truck, trex: T-rex, washer: washing machine, home: house,
   tv: television, monitor: computer screen, refrigerator: fridge, bear: teddy bear, pine: pine tree, oak: oak tree, palm: palm tree,
   light post: lamp post, streetlight: street light, sub: sandwich, chinese: takeaway box, fabric: cloth, skirts: fender, feet: foot,
   tower windmill: windmill, book set: books, cabinet bed: bedside cabinet, cabinet television: TV cabinet, lamp floor: floor lamp, lamp standing: floor lamp, sail ship: ship, steering: steering wheel, train wagon: wagon, mill wheel: wheel,
   wine: wine bottle, egg cooked: fried egg, hamburger: burger, doughnut: donut, ketchup: ketchup bottle, paprika: bell pepper,
   present: gift, windshield: windscreen, throwable: bomb, layer: tier, sail boat: sailboat, stones: rocks}

# Nouns that one person might use for another's. A state never gains two of a group, since either could be meant.
synonyms:
  [[box, crate, carton], [barrel, keg], [cup, mug, teacup], [rock, boulder], [pillow, cushion], [flag, pennant, banner], [bread, loaf],
   [jug, pitcher], [vase, urn], [column, pillar], [knife, dagger], [muffin, cupcake], [hat, cap], [lamp, lantern], [house, cottage, cabin, hut]]

# Words in a name that are worth keeping, as they should be written. Those in `shapes` go before a colour.
shapes: [round, square, tall, wide, crooked, broken, open, carved, vintage, modern, conical, thin, lit, taller, lower, wider, slimmer]
modifiers:
  {round: round, square: square, tall: tall, wide: wide, crooked: crooked, broken: broken, open: open, carved: carved, racing: racing,
   tractor: tractor, wood: wooden, wooden: wooden, vintage: vintage, modern: modern, hooded: hooded, spike: spiked, spikes: spiked,
   cone: conical, thin: thin, stack: stack of, stacked: stack of, lit: lit, checkers: chequered, striped: striped}

# Words that say nothing about what a piece is: tools' default names, positions, sizes and grades.
noise: "mesh node group object obj clone copy instance geo geometry poly lod low high cube cylinder sphere plane cone torus icosphere
  circle curve surface shape scene root rootnode armature default material model part parts piece item unit detail detailed tile prop
  angles outer inner shell left right front back rear top bottom upper lower mid middle center centre side large small medium big
  long short new old final main offhand decorated sample single double the and with of primitive polysurface pcube untitled metal glass
  plastic rubber leather red orange yellow green blue purple pink brown tan beige black white grey gray dark light flat off
  bone joint socket pivot collider collision block element component section segment output input"

# Nouns that packs put before a name to file it, as in "building_well". They count only when nothing else is named.
prefixes: [building, animal, plant, character, statue, car, top, base, skeleton]

# Nouns that any plain shape passes for, so that looking never chooses them.
vague: [tier, base, top, cover, frame, body, stand, weight, cab, cube, cylinder, cone, ball, pad, crossbar, container, ram, figure]

# Parts that take whatever their host takes.
surfaces: [roof, top, lid, blanket, mattress, seat, tray, container, turret]

# Skin joints that move a part, by a word in their name.
joints:
  head: [head, face, nose, jaw, eye, ear, skull]
  arm: [arm, forearm, elbow, hand, palm, wrist, finger, fingers, thumb, index, pinky, ring]
  leg: [leg, thigh, shin, calf, knee, foot, feet, toe, toes, ankle]
  tail: [tail]
  wing: [wing]
  fin: [fin, flipper]
